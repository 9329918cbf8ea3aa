#include "dlq.h"
#include "dlq_arch.h"

const char *dlq_kernels(void)
{
#if defined(DLQ_HAVE_PIE)
    return "pie";
#elif defined(DLQ_HAVE_MAC16)
    return "mac16";
#else
    return "portable";
#endif
}

const char *dlq_status_text(dlq_status status)
{
    switch (status) {
    case DLQ_OK:
        return "ok";
    case DLQ_ERROR_ARGUMENT:
        return "a pointer is NULL";
    case DLQ_ERROR_ARENA:
        return "the arena is too small, or not aligned to 4 bytes";
    case DLQ_ERROR_INPUT_RANGE:
        return "an input is NaN, infinite, or far outside the model's range";
    case DLQ_ERROR_FRAME:
        return "the frame is not raw pixels of the stated size and format";
    case DLQ_ERROR_NO_MEMORY:
        return "there is not enough free memory for the arena";
    case DLQ_ERROR_SELF_TEST:
        return "the self-test gave other results than the simulator";
    case DLQ_ERROR_SATURATED:
        return "a value inside the model or its state did not fit";
    case DLQ_ERROR_STATE:
        return "the state's memory is missing, too small, or was never reset for this model";
    case DLQ_ERROR_PSRAM:
        return "the arena lies in PSRAM, where an ESP32 before revision 3 can lose writes";
    case DLQ_ERROR_MODEL:
        return "the model's file is damaged, or does not suit this firmware or this call";
    }
    return "unknown status";
}
