/* Kernels on int16 tensors, each with its parameters. dlq/ops holds their specification. */
#ifndef DLQ_Q16_H
#define DLQ_Q16_H

#include "dlq_kernel.h"
#include "dlq_vector.h"

#ifdef __cplusplus
extern "C" {
#endif

struct dlq_conv_q16_params;

/* Runs a convolution's loop on the outputs from (y, x, c) on, where that takes more than a call. */
typedef int dlq_stage(const struct dlq_conv_q16_params *conv, const dlq_job *job, dlq_dots *dots,
                      int32_t y, int32_t x, int32_t c);
/* For blocks whose outputs do not lie in whole, aligned vectors. */
dlq_stage dlq_stage_outputs;
/* For a loop that adds the second input, whose `shortcut_channels` may be fewer than the outputs.
 * And for one with slopes. */
dlq_stage dlq_stage_shortcut, dlq_stage_slopes;

/* Any convolution or dense layer.
 *
 * With `column` 0 the window is one pixel, and the input is read in place. Otherwise the input
 * rows are interleaved into a strip in scratch, `column` elements for each input column, which
 * makes every window contiguous. Weights are [output][kx][ky][input of the group], with zeros
 * that fill each column and then `length`. Without `channels` they are in blocks, in that order. */
typedef struct dlq_conv_q16_params {
    dlq_window window;
    int32_t groups;
    int16_t low, high;
    DLQ_IMPORT(dlq_dots_loop) loop;
    DLQ_IMPORT(dlq_stage) stage; /* or none */
    uint16_t strip_pixels;       /* scratch holds (strip_pixels - 1) * advance * column + length */
    /* As the loop takes them. With none, those of the job's channels lie in scratch from element
     * `widened_at` on. */
    DLQ_OFFSET(int16_t) weights;
    DLQ_OFFSET(dlq_channel) channels;
    int32_t widened_at, filter_step; /* the second counts elements for each channel */
    int32_t length, column;
    int32_t advance; /* columns between windows: stride_x if they overlap, else kernel_x */
    DLQ_OFFSET(int16_t) extra_weights;
    int32_t shortcut_channels;
} dlq_conv_q16_params;
dlq_kernel dlq_conv_q16;
/* The same with less code: for `column` 0, and for that with one pixel and no `stage`. */
dlq_kernel dlq_pointwise_q16, dlq_dense_q16;

/* The same with x and y exchanged in the strip and the weights, for a tall and narrow output. It
 * has one group and no dilation, and its windows share their rows. */
dlq_kernel dlq_conv_downwards_q16;

/* A first layer in blocks, whose weights are [ky][kx][input]. Scratch holds its input rows, each of
 * `column` elements, with the first pixel at element `advance` and zeros around. */
dlq_kernel dlq_conv_rows_q16;

/* 3x3 with strides of 1, on a multiple of 4 channels that are never below 0. Every sum fits 32
 * bits. With g for a filter's rows, its weights are (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g0 and
 * g2, each [kx][input]. Scratch holds five planes of `column` elements, and then a strip of
 * outputs. */
typedef struct {
    dlq_conv_q16_params conv; /* whose biases make up for an offset in the first plane */
    DLQ_OFFSET(dlq_channel) plain_channels;
} dlq_winograd_q16_params;
dlq_kernel dlq_winograd_q16;

/* 3x3 with a stride of 2 along x, on three channels and an even width. At most one column is
 * padding. Scratch holds 34 + 6 * `padded_pixels` elements. */
typedef struct {
    dlq_window window;
    DLQ_IMPORT(dlq_picture_loop) loop;
    DLQ_OFFSET(int16_t) weights;
    DLQ_OFFSET(dlq_channel) channels;
    int32_t padded_pixels; /* in one run, where a row of the input is missing */
    int32_t low, high;
} dlq_picture_q16_params;
dlq_kernel dlq_picture_q16;

/* A strip is filled in `count` passes, each of `columns` input columns that lie `step` apart.
 * Windows that overlap share their columns. Others are gathered a kernel column at a time. */
typedef struct {
    int32_t count, columns, step;
} dlq_passes;

static inline dlq_passes dlq_passes_of(const dlq_conv_q16_params *conv, int32_t pixels)
{
    const dlq_window *w = &conv->window;
    dlq_passes shared = {1, (pixels - 1) * w->stride_x + w->kernel_x, 1};
    dlq_passes apart = {w->kernel_x, pixels, w->stride_x};
    return w->dilation_x == 1 && conv->advance == w->stride_x ? shared : apart;
}

/* Fills scratch with the windows of `pixels` outputs from (y, x), for one group. */
void dlq_build_strip(const dlq_conv_q16_params *conv, const dlq_job *job, int32_t y, int32_t x,
                     int32_t pixels, int32_t group);

struct dlq_conv_bytes_q16_params;

/* Writes the weights of the job's channels to its scratch. */
typedef void dlq_widen(const struct dlq_conv_bytes_q16_params *layer, const dlq_job *job);

/* The same from weights of 8 bits. Those of `widened_channels` at a time become int16 in scratch:
 * ((byte - zero) * multiplier) >> 7. */
typedef struct dlq_conv_bytes_q16_params {
    dlq_conv_q16_params conv;
    DLQ_IMPORT(dlq_widen) widen;
    DLQ_OFFSET(uint8_t) bytes;
    DLQ_OFFSET(int16_t) scales;
    int32_t widened_channels;
} dlq_conv_bytes_q16_params;
dlq_kernel dlq_conv_bytes_q16;

/* `scales` has a multiplier and a zero for each channel. */
dlq_widen dlq_widen_filters;
/* `scales` has a vector of each for each group, and then its block's tail. */
dlq_widen dlq_widen_blocks;

typedef struct {
    int32_t bias;
    int16_t multiplier;
    int8_t zero;
    uint8_t shift;
} dlq_byte_channel;

/* A dense layer that uses each 8-bit weight too seldom to widen it. The sum of (byte - zero) *
 * input is multiplied as a weight would be. Scratch holds `length` inputs. */
typedef struct {
    dlq_window window;
    DLQ_OFFSET(int8_t) bytes; /* [output][length], and a spare word */
    DLQ_OFFSET(dlq_byte_channel) channels;
    int32_t length, low, high;
    int32_t has_long_sums; /* which may not fit 32 bits */
} dlq_dense_bytes_q16_params;
dlq_kernel dlq_dense_bytes_q16;

/* Depthwise, of any size. Scratch holds `plane_count` strips, an even number, of one channel each.
 */
typedef struct {
    dlq_conv_q16_params conv;
    int32_t plane_count, plane_step;
} dlq_planes_q16_params;
dlq_kernel dlq_planes_q16;

/* Depthwise, on a multiple of 8 channels. Every window has a tap inside the input. */
typedef struct {
    dlq_window window;
    DLQ_IMPORT(dlq_windows_loop) loop, edge_loop; /* for whole windows, and for parts */
    int16_t low, high;
    DLQ_OFFSET(int16_t) blocks;
} dlq_depthwise_lanes_q16_params;
dlq_kernel dlq_depthwise_lanes_q16;
/* The same for one group whose inputs are a multiple of 8 too, with no dilation along x. */
dlq_kernel dlq_patches_q16;

/* Depthwise with up to nine taps, on a multiple of 4 channels. Scratch holds one pixel. */
typedef struct {
    dlq_window window;
    DLQ_IMPORT(dlq_taps_loop) loop;
    DLQ_IMPORT(dlq_planar_loop) planar_loop; /* or none */
    DLQ_OFFSET(dlq_filter_group) filters;
    int32_t low, high;
} dlq_depthwise_q16_params;
dlq_kernel dlq_depthwise_q16, dlq_depthwise_3x3_q16;

/* The second with strides and dilations of 1. For DLQ_PLANAR_ROWS rows or more, scratch first holds
 * three lines of eight channels. */
#define DLQ_PLANAR_ROWS 3
dlq_kernel dlq_depthwise_planar_q16;

/* An average divides by counts_y[y] * counts_x[x], and has at most 32,767 taps. */
typedef struct {
    dlq_window window;
    DLQ_OFFSET(int32_t) counts_y, counts_x;
} dlq_pool_q16_params;
dlq_kernel dlq_max_pool_q16, dlq_average_pool_q16;

/* Reduces [column][count][channels] to [column][channels]. */
typedef struct {
    dlq_reduce_kind kind;
    int32_t count, channels;
    int32_t multiplier, shift; /* for sums; the shift may be below 0 */
} dlq_reduce_q16_params;
dlq_kernel dlq_sum_lanes_q16;            /* for sums that suit dlq_scaled_sums_pie */
dlq_kernel dlq_sum_q16, dlq_maximum_q16; /* the second also finds its place */

/* (x * scale + bias) >> shift, where a negative x has a scale of its own. */
typedef struct {
    int32_t bias;
    int16_t scale, negative_scale;
    int32_t shift;
} dlq_line;

typedef struct {
    DLQ_OFFSET(dlq_line) lines;
    int32_t channels, low, high;
} dlq_affine_q16_params;
dlq_kernel dlq_prelu_q16, dlq_affine_q16; /* the second reads no negative scale */

/* The same on a multiple of 8 channels. */
typedef struct {
    DLQ_IMPORT(dlq_lines_loop) loop;
    DLQ_OFFSET(int16_t) blocks;
    int32_t channels, low, high;
} dlq_affine_lanes_q16_params;
dlq_kernel dlq_affine_lanes_q16;

/* A negative input is multiplied by its channel's slope, over 2^15. Channels come in fours. */
typedef struct {
    DLQ_OFFSET(int16_t) slopes;
    int32_t channels;
} dlq_slopes_q16_params;
dlq_kernel dlq_slopes_q16;

/* For 512 neighbouring inputs: x * step + origin is the place among a table's values, times 2^15.
 */
typedef struct {
    uint32_t step, origin;
} dlq_stretch;

typedef struct {
    int32_t x, y;
} dlq_knot;

/* Interpolates a table. It watches only the high end. */
typedef struct {
    DLQ_OFFSET(dlq_stretch) stretches; /* points at that of x = 0 */
    DLQ_OFFSET(int16_t) values;
    int32_t shift; /* without stretches, values lie 2^shift apart, and `values` is that of x = 0 */
    /* For shifted tensors: the values are right from `first` to `last`, and knots span the rest. */
    int32_t first, last;
    DLQ_OFFSET(dlq_knot) knots;
    /* In place of the first three, on vectors. */
    DLQ_OFFSET(dlq_spacing) spacing;
    DLQ_OFFSET(dlq_rise) rises;
    DLQ_OFFSET(dlq_gate) gate;
} dlq_lookup_q16_params;
dlq_kernel dlq_lookup_lanes_q16, dlq_gate_q16;  /* with rises, and with a gate */
dlq_kernel dlq_lookup_q16, dlq_even_lookup_q16; /* with stretches, and without */

/* (a * a_scale + b * b_scale) >> shift, or (a * b * a_scale) >> shift, rounded. */
typedef struct {
    dlq_steps a, b;
    int32_t channels;
    int64_t a_scale, b_scale;
    int32_t shift, low, high;
} dlq_binary_q16_params;
/* The scales are at most 2^14 for the first, and 1 for the second; the shift is at most 30. */
dlq_kernel dlq_add_q16, dlq_multiply_q16;
/* For scales of 1, and no shift. */
dlq_kernel dlq_add_plain_q16;
/* As dlq_add_q16, slowly, with no code beyond that of dlq_add_plain_q16. */
dlq_kernel dlq_add_any_q16;
/* The same without those limits, in 64 bits. */
dlq_kernel dlq_add_wide_q16, dlq_multiply_wide_q16;

/* Over each pixel's channels, to the exponent -15. */
typedef struct {
    int32_t channels;
    DLQ_OFFSET(uint32_t) powers; /* 2^(24 - i / 64), for i in 0..64 */
    uint32_t log2_e;             /* distance * log2_e >> down is the power, times 2^16 */
    int32_t down;
    int32_t cutoff; /* distances from the maximum at which the result is 0 */
} dlq_softmax_q16_params;
dlq_kernel dlq_softmax_q16;

/* The same for a multiple of 8 channels, up to 128. The table is 32767 * exp(x / 2^11). */
typedef struct {
    int32_t channels, exponent; /* of the input */
    DLQ_OFFSET(dlq_spacing) spacing;
    DLQ_OFFSET(dlq_rise) rises;
} dlq_softmax_lanes_q16_params;
dlq_kernel dlq_softmax_lanes_q16;

/* Over each pixel's channels, of which there are at most 32,767. With s the sum of the squared
 * distances from the mean, an output is distance * gain / sqrt(s + epsilon) / 2^shift. */
typedef struct {
    int32_t channels;
    uint32_t gain; /* below 2^29 */
    int32_t shift;
    uint64_t epsilon; /* at least 1 */
} dlq_standardize_q16_params;
dlq_kernel dlq_standardize_q16;

/* Each row is a matrix: [pixel][depth] times the transpose of [channel][depth]. Scratch holds
 * `block` + 1 stages, `rows` pixels of the first unless those are read in place, and `block`
 * channels of the second as a loop's weights. */
typedef struct {
    DLQ_IMPORT(dlq_dots_loop) loop;
    dlq_channel stage;
    int32_t depth, length, channels, block, rows;
} dlq_matmul_q16_params;
/* The same for a multiple of 8 channels. Scratch holds eight of the second, as a block. */
dlq_kernel dlq_matmul_lanes_q16;
dlq_kernel dlq_matmul_q16;

typedef struct {
    int32_t first, second, weight; /* the second's share, times 2^14 */
} dlq_blend_q16;

typedef struct {
    DLQ_OFFSET(dlq_blend_q16) rows, columns;
    int32_t channels;
} dlq_interpolate_q16_params;
dlq_kernel dlq_interpolate_q16;

typedef struct {
    dlq_map map;
    int32_t copied;         /* later channels get `fill` */
    int16_t fill, has_gaps; /* among the copied channels */
    int32_t
        repeats; /* unless 0, each of the map's columns comes so often, with no table or padding */
} dlq_gather_q16_params;
dlq_kernel dlq_gather_q16;

/* Joins each pixel's channels, rounding every input to the output's exponent. */
typedef struct {
    int32_t input_count, channels;
    int32_t widths[DLQ_MAX_INPUTS], shifts[DLQ_MAX_INPUTS];
    uint32_t in_place; /* a bit for each input that lies in the output already */
} dlq_concat_q16_params;
dlq_kernel dlq_concat_q16;

/* Gathers floats and multiplies them by `scale`. What int16 cannot hold saturates, unless it is
 * refused with DLQ_ERROR_INPUT_RANGE. */
typedef struct {
    dlq_map map;
    float scale;
    int32_t refuses;
} dlq_quantize_params;
dlq_kernel dlq_quantize;

/* Gathers (value - offset) * scale, and refuses what does not fit; or scatters
 * value * scale + offset. */
typedef struct {
    dlq_map map;
    dlq_centring columns;
    int32_t rows; /* of the first */
} dlq_quantize_columns_params, dlq_dequantize_columns_params;
dlq_kernel dlq_quantize_columns, dlq_dequantize_columns;

/* Multiplies by `scale` and scatters floats. */
typedef struct {
    dlq_map map;
    float scale;
} dlq_dequantize_params;
dlq_kernel dlq_dequantize;

/* Both with less ado, for a model's input or output whose values are in order from `start` on. */
typedef struct {
    int32_t start, row_size;
    float scale;
} dlq_flat_params;
dlq_kernel dlq_quantize_flat, dlq_dequantize_flat;

#ifdef __cplusplus
}
#endif
#endif
