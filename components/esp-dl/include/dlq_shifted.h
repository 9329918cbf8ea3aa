/* Kernels for a layer whose tensors have offsets on their exponents. Each takes the parameters of
 * the kernel that it stands in for. They are slower, since they finish each output in 64 bits, and
 * leave the watching to the runtime. dlq/ops has their specification. */
#ifndef DLQ_SHIFTED_H
#define DLQ_SHIFTED_H

#include "dlq_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dlq_shifts {
    int32_t in[DLQ_MAX_INPUTS], out;
    int32_t low, high;  /* the clamp, at the output's offset */
    dlq_kernel *kernel; /* the usual one */
} dlq_shifts;

#define DLQ_STAND_IN(type, name) type name;
#include "dlq_registry.h"

#ifdef __cplusplus
}
#endif
#endif
