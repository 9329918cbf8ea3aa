/* Kernels on int16 tensors, each with its parameters. dlq/ops holds their specification. */
#ifndef DLQ_Q16_H
#define DLQ_Q16_H

#include "dlq_arch.h"
#include "dlq_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Any convolution or dense layer.
 *
 * With `column` 0 the window is one pixel, and the input is read in place. Otherwise the input
 * rows are interleaved into a strip in scratch, `column` elements for each input column, which
 * makes every window contiguous. Weights are [output][kx][ky][input of the group], with zeros
 * that fill each column and then `length`. */
typedef struct {
    dlq_window window;
    int32_t groups;
    dlq_dots_loop *loop;
    const int16_t *weights; /* word aligned; begins with the DLQ_WEIGHTS_BEFORE spare halfwords */
    const dlq_channel *channels;
    int32_t length, column;
    int32_t advance;      /* columns between windows: stride_x if they overlap, else kernel_x */
    int32_t strip_pixels; /* scratch holds (strip_pixels - 1) * advance * column + length */
    int32_t low, high;
} dlq_conv_q16_params;
dlq_kernel dlq_conv_q16;

/* Fills scratch with the windows of `pixels` outputs from (y, x), for one group. */
void dlq_build_strip(const dlq_conv_q16_params *conv, const dlq_job *job, int32_t y, int32_t x,
                     int32_t pixels, int32_t group);

/* 3x3 depthwise, on a multiple of 4 channels. Scratch holds one pixel. */
typedef struct {
    dlq_window window;
    dlq_taps_loop *loop;
    const dlq_filter_group *filters;
    int32_t low, high;
} dlq_depthwise_q16_params;
dlq_kernel dlq_depthwise_q16;

/* An average divides by counts_y[y] * counts_x[x], and has at most 32,767 taps. */
typedef struct {
    dlq_window window;
    const int32_t *counts_y, *counts_x;
} dlq_pool_q16_params;
dlq_kernel dlq_max_pool_q16, dlq_average_pool_q16;

/* Reduces [column][count][channels] to [column][channels]. */
typedef struct {
    dlq_reduce_kind kind;
    int32_t count, channels;
    int32_t multiplier, shift; /* for sums */
} dlq_reduce_q16_params;
dlq_kernel dlq_reduce_q16;

/* (x * scale + bias) >> shift, where a negative x has a scale of its own. */
typedef struct {
    int32_t bias;
    int16_t scale, negative_scale;
    int32_t shift;
} dlq_line;

typedef struct {
    const dlq_line *lines;
    int32_t channels, low, high;
} dlq_affine_q16_params;
dlq_kernel dlq_affine_q16;

/* Interpolates a table. Each block of 512 inputs has its own spacing: an entry of `blocks` is its
 * first index into `values`, times 16, plus the log2 of the spacing. */
typedef struct {
    const uint32_t *blocks;
    const int16_t *values;
} dlq_lookup_q16_params;
dlq_kernel dlq_lookup_q16;

/* (a * a_scale + b * b_scale) >> shift, or (a * b * a_scale) >> shift, rounded. */
typedef struct {
    dlq_steps a, b;
    int32_t channels;
    int64_t a_scale, b_scale;
    int32_t shift, low, high;
} dlq_binary_q16_params;
/* The scales are at most 2^14 for the first, and 1 for the second; the shift is at most 30. */
dlq_kernel dlq_add_q16, dlq_multiply_q16;
/* The same without those limits, in 64 bits. */
dlq_kernel dlq_add_wide_q16, dlq_multiply_wide_q16;

/* Over each pixel's channels, to the exponent -15. */
typedef struct {
    int32_t channels;
    const uint32_t *powers; /* 2^(24 - i / 64), for i in 0..64 */
    uint32_t log2_e;        /* distance * log2_e >> down << up is the power, times 2^16 */
    int32_t down, up;
    int32_t cutoff; /* distances from the maximum at which the result is 0 */
} dlq_softmax_q16_params;
dlq_kernel dlq_softmax_q16;

typedef struct {
    int32_t first, second, weight; /* the second's share, times 2^14 */
} dlq_blend_q16;

typedef struct {
    const dlq_blend_q16 *rows, *columns;
    int32_t channels;
} dlq_interpolate_q16_params;
dlq_kernel dlq_interpolate_q16;

typedef struct {
    dlq_map map;
    int16_t fill;
} dlq_gather_q16_params;
dlq_kernel dlq_gather_q16;

/* Joins each pixel's channels, rounding every input to the output's exponent. */
typedef struct {
    int32_t input_count, channels;
    int32_t widths[DLQ_MAX_INPUTS], shifts[DLQ_MAX_INPUTS];
} dlq_concat_q16_params;
dlq_kernel dlq_concat_q16;

typedef enum { DLQ_REFUSE_NOTHING, DLQ_REFUSE_UNFIT, DLQ_REFUSE_NON_FINITE } dlq_refusal;

/* Gathers floats and multiplies them by `scale`. What int16 cannot hold saturates, unless it is
 * refused with DLQ_ERROR_INPUT_RANGE. */
typedef struct {
    dlq_map map;
    float scale;
    dlq_refusal refuses;
} dlq_quantize_params;
dlq_kernel dlq_quantize;

/* Gathers (value - offset) * scale, and refuses what does not fit; or scatters
 * value * scale + offset. */
typedef struct {
    dlq_map map;
    dlq_centring columns;
} dlq_quantize_columns_params, dlq_dequantize_columns_params;
dlq_kernel dlq_quantize_columns, dlq_dequantize_columns;

/* Multiplies by `scale` and scatters floats. */
typedef struct {
    dlq_map map;
    float scale;
} dlq_dequantize_params;
dlq_kernel dlq_dequantize;

#ifdef __cplusplus
}
#endif
#endif
