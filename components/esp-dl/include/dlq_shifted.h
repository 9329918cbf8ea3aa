/* Kernels for a layer whose tensors have offsets on their exponents. Each takes the parameters of
 * the kernel that it stands in for, and leaves the watching to the runtime. Where other constants
 * give the same bits, fast loops run with those. Else each output is finished in 64 bits. dlq/ops
 * has their specification. */
#ifndef DLQ_SHIFTED_H
#define DLQ_SHIFTED_H

#include "dlq_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DLQ_BIAS_ROOM 0x8000000

typedef struct dlq_shifts {
    int32_t in[DLQ_MAX_INPUTS], out;
    int32_t low, high; /* the clamp, at the output's offset */
    /* The layer's sums fit the fast loops with any shift from this on, and with a bias that is
     * larger by DLQ_BIAS_ROOM. 0 if that is not proved. */
    int32_t least_shift;
    dlq_kernel *kernel; /* the usual one */
} dlq_shifts;

#define DLQ_STAND_IN(type, name) type name;
#include "dlq_registry.h"

#ifdef __cplusplus
}
#endif
#endif
