/* Kernels for a layer whose tensors have offsets on their exponents. Each takes the parameters of
 * the kernel that it stands in for. They are slower, since they finish each output in 64 bits, and
 * leave the watching to the runtime. dlq/ops has their specification. */
#ifndef DLQ_SHIFTED_H
#define DLQ_SHIFTED_H

#include "dlq_model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dlq_shifts {
    int32_t in[DLQ_MAX_INPUTS], out;
    int32_t low, high;  /* the clamp, at the output's offset */
    dlq_kernel *kernel; /* the usual one */
} dlq_shifts;

dlq_kernel dlq_conv_shifted, dlq_dense_shifted, dlq_planes_shifted, dlq_conv_bytes_shifted,
    dlq_dense_bytes_shifted;
dlq_kernel dlq_depthwise_shifted, dlq_depthwise_lanes_shifted, dlq_patches_shifted;
dlq_kernel dlq_picture_shifted, dlq_fir_shifted, dlq_matmul_shifted;
dlq_kernel dlq_affine_shifted, dlq_affine_lanes_shifted, dlq_add_shifted, dlq_multiply_shifted;
dlq_kernel dlq_lookup_shifted, dlq_sum_shifted, dlq_softmax_shifted, dlq_standardize_shifted;
dlq_kernel dlq_gather_shifted, dlq_concat_shifted, dlq_recurrence_shifted;
dlq_kernel dlq_keep_shifted, dlq_recall_shifted;
dlq_kernel dlq_quantize_shifted, dlq_quantize_flat_shifted, dlq_quantize_columns_shifted;
dlq_kernel dlq_dequantize_shifted, dlq_dequantize_flat_shifted, dlq_dequantize_columns_shifted;

dlq_measure dlq_measure_input, dlq_measure_flat, dlq_measure_columns, dlq_measure_ring;

#ifdef __cplusplus
}
#endif
#endif
