/* Kernels that have to do with time: kept state, long signals, and integer recurrent layers. */
#ifndef DLQ_STREAM_H
#define DLQ_STREAM_H

#include "dlq_arch.h"
#include "dlq_kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The three copies count halfwords, and so serve floats too. */

/* Copies a run of its input to the newest slot of a ring of `width` halfwords a slot. */
typedef struct {
    int32_t start, width;
} dlq_keep_params;
dlq_kernel dlq_keep;

/* Copies a run from each of `count` slots, of the ages `oldest`, `oldest - step` and so on. */
typedef struct {
    int32_t slots, oldest, step, count;
    int32_t width, start, length;
} dlq_recall_params;
dlq_kernel dlq_recall;

/* Row y gets `length` of the input's `size` halfwords from start + y * step, and zeros outside. */
typedef struct {
    int32_t start, step, length, size;
} dlq_overlap_params;
dlq_kernel dlq_overlap;

/* Depthwise, with one output pixel whose window is the whole input. Weights are as dlq_fir_mac16
 * takes them. */
typedef struct {
    DLQ_OFFSET(int16_t) weights;
    DLQ_OFFSET(dlq_channel) channels;
    int32_t taps, channel_count, low, high;
} dlq_fir_q16_params;
dlq_kernel dlq_fir_q16;

/* A pointwise convolution of `block` pixels, and what brings its outputs to the unit of a sum. */
typedef struct {
    DLQ_IMPORT(dlq_kernel) kernel;
    DLQ_OFFSET(void) params; /* which are the base of their own offsets */
    int32_t outputs, scale;
} dlq_state_matrix;

/* One direction of an LSTM, a GRU or an RNN, with rows as in dlq_recurrent_real_params.
 *
 * The first input is what x gives to the gates. It and the state's product are added in a unit of a
 * quarter of the hidden state's, which has the exponent -14 unless `is_relu`. An LSTM's cells are
 * codes, as dlq_cell.h describes them. Scratch holds the states of `block` sequences, and from the
 * given elements on the two matrices' outputs and their own scratch. */
typedef struct {
    int32_t steps, hidden, sequences, steps_in_a_row, block;
    dlq_state_matrix of_state, of_reset; /* the second for a GRU that resets before its product */
    /* Set where `of_state` has 8-bit weights in one block, which are then widened only once. */
    DLQ_IMPORT(dlq_kernel) after_widening;
    int32_t input_scale;
    int32_t hard_slope, hard_offset; /* times 2^14 and 2^15; a slope of 0 means a sigmoid */
    int32_t cell_limit, is_relu;
    int32_t sums_at, more_at, inner_at;
} dlq_recurrence_q16_params;
dlq_kernel dlq_lstm_q16, dlq_gru_q16, dlq_rnn_q16;

/* Gathers floats as the codes of cells, and refuses NaN and infinity; or scatters them back. */
typedef struct {
    dlq_map map;
} dlq_read_cells_params, dlq_write_cells_params;
dlq_kernel dlq_read_cells, dlq_write_cells;

#ifdef __cplusplus
}
#endif
#endif
