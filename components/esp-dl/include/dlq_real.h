/* Kernels on float tensors, for the layers of a model that int16 cannot serve. */
#ifndef DLQ_REAL_H
#define DLQ_REAL_H

#include <math.h>

#include "dlq_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef float dlq_curve(float x, float alpha, float beta);

dlq_curve dlq_curve_sigmoid, dlq_curve_tanh, dlq_curve_hard_sigmoid, dlq_curve_hard_swish,
    dlq_curve_swish, dlq_curve_elu, dlq_curve_gelu, dlq_curve_gelu_tanh, dlq_curve_erf,
    dlq_curve_softplus, dlq_curve_exp, dlq_curve_log, dlq_curve_sqrt, dlq_curve_square,
    dlq_curve_power, dlq_curve_abs, dlq_curve_leaky_relu, dlq_curve_softsign, dlq_curve_sin,
    dlq_curve_cos, dlq_curve_above, dlq_curve_below, dlq_curve_floor, dlq_curve_trunc,
    dlq_curve_compand, dlq_curve_expand;

typedef struct {
    DLQ_IMPORT(dlq_curve) curve;
    float alpha, beta;
} dlq_activation;

typedef struct {
    dlq_activation function;
} dlq_unary_real_params;
dlq_kernel dlq_unary_real;

/* Weights are [output][ky][kx][input of the group]. */
typedef struct {
    dlq_window window;
    int32_t groups;
    DLQ_OFFSET(float) weights, bias;
    float low, high;
} dlq_conv_real_params;
dlq_kernel dlq_conv_real;

/* The same for constants that lie anywhere. */
typedef struct {
    dlq_window window;
    int32_t groups;
    const float *weights, *bias;
    float low, high;
} dlq_real_filters;
dlq_kernel dlq_run_real_filters;

/* The same on int16 loops, with two words for each input. A filter has `length` weights, in that
 * order and then zeros. They lie as in dlq_dots, or with 8 `lanes` as the weights of a block do.
 * Scratch holds two words for each. */
typedef struct {
    dlq_window window;
    int32_t groups, length, lanes;
    DLQ_OFFSET(int16_t) weights;
    DLQ_OFFSET(dlq_offset_scale) lines; /* each channel's bias, and the step of its weights */
    float low, high;
    DLQ_OFFSET(float)
    gains; /* powers of two for the input channels, by which the weights are divided */
} dlq_conv_two_words_params;
dlq_kernel dlq_conv_two_words;

/* An average divides by counts_y[y] * counts_x[x]. */
typedef struct {
    dlq_window window;
    DLQ_OFFSET(int32_t) counts_y, counts_x;
} dlq_pool_real_params;
dlq_kernel dlq_max_pool_real, dlq_average_pool_real;

/* Reduces [column][count][channels] to [column][channels]. */
typedef struct {
    dlq_reduce_kind kind;
    int32_t count, channels;
    float scale; /* for sums */
} dlq_reduce_real_params;
dlq_kernel dlq_reduce_real;

/* x * scale + bias for each channel, where a negative x has a scale of its own. */
typedef struct {
    DLQ_OFFSET(float) scale, negative_scale, bias;
    int32_t channels;
    float low, high;
} dlq_affine_real_params;
dlq_kernel dlq_affine_real;

/* The same for constants that lie anywhere. */
typedef struct {
    const float *scale, *negative_scale, *bias;
    int32_t channels;
    float low, high;
} dlq_real_lines;
void dlq_run_real_lines(const dlq_real_lines *lines, const dlq_job *job);

typedef struct {
    dlq_binary_kind kind;
    dlq_steps a, b;
    int32_t channels;
    float low, high;
} dlq_binary_real_params;
dlq_kernel dlq_binary_real;

/* Over each pixel's channels. */
typedef struct {
    int32_t channels, is_log;
} dlq_softmax_real_params;
dlq_kernel dlq_softmax_real;

/* Gives each pixel's channels mean 0 and variance 1. */
typedef struct {
    int32_t channels;
    float epsilon;
} dlq_standardize_real_params;
dlq_kernel dlq_standardize_real;

/* Each row is a product: [column][depth] times the transpose of [channels][depth]. */
typedef struct {
    int32_t depth, channels;
} dlq_matmul_real_params;
dlq_kernel dlq_matmul_real;

typedef struct {
    int32_t first, second;
    float weight; /* the second's share */
} dlq_blend_real;

typedef struct {
    DLQ_OFFSET(dlq_blend_real) rows, columns;
    int32_t channels;
} dlq_interpolate_real_params;
dlq_kernel dlq_interpolate_real;

typedef struct {
    dlq_map map;
    float fill;
} dlq_gather_real_params;
dlq_kernel dlq_gather_real;

typedef struct {
    dlq_map map;
} dlq_scatter_real_params;
dlq_kernel dlq_scatter_real;

/* Gathers a model's input as (value - offset) * scale, and refuses NaN and results past `limit`. */
typedef struct {
    dlq_map map;
    float limit;
    dlq_centring columns;
} dlq_read_real_params;
dlq_kernel dlq_read_real;

/* Scatters value * scale + offset. */
typedef struct {
    dlq_map map;
    dlq_centring columns;
} dlq_write_real_params;
dlq_kernel dlq_write_real;

typedef struct {
    int32_t input_count, channels;
    int32_t widths[DLQ_MAX_INPUTS];
} dlq_concat_real_params;
dlq_kernel dlq_concat_real;

/* Copies the table's row for each float token. A negative token counts from the end. */
typedef struct {
    DLQ_OFFSET(void) table; /* of floats or of int16, as the output */
    int32_t tokens, row_bytes;
} dlq_embed_params;
dlq_kernel dlq_embed;

/* One direction of an LSTM, a GRU or a plain RNN; a row is a time step and a column a sequence.
 *
 * The inputs are x, the first hidden state and, for an LSTM, the first cell state. Output row t is
 * the hidden state after step t. An LSTM keeps its cell state in one more row, and a GRU needs
 * `hidden` floats of scratch. Rows run in order. Weights are as in ONNX: gates i, o, f, c or
 * z, r, h; `bias` is the input's, then the state's.
 *
 * Without `input_weights`, x is what the input gives to the gates, in rows of several steps, and
 * cells come and go as their codes. */
typedef struct {
    int32_t steps, inputs, hidden;
    DLQ_OFFSET(float) input_weights, state_weights, bias;
    dlq_activation gate, candidate, squash;
    int32_t linear_before_reset;
    float cell_limit;                  /* an LSTM's cell is clamped to this magnitude */
    int32_t sequences, steps_in_a_row; /* only without `input_weights` */
} dlq_recurrent_real_params;
dlq_kernel dlq_lstm_real, dlq_gru_real, dlq_rnn_real;

#ifdef __cplusplus
}
#endif
#endif
