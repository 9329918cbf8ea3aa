/* Inner loops that work on eight channels at a time: assembly for the vector unit (PIE) of the
 * ESP32-S3 and the P4, and portable C with the same bits. Pointers are 16-byte aligned unless a
 * loop says not.
 *
 * Eight neighbouring channels are a group, and each is a lane. A group's constants are a block:
 *
 *     one vector of 8 weights for each term of the sum
 *     bias_low   \  a lane's bias is bias_low - 32768 * bias_high
 *     bias_high  /
 *     shifts        which must all be the same for the S3's assembly
 */
#ifndef DLQ_VECTOR_H
#define DLQ_VECTOR_H

#include "dlq_arch.h"

#define DLQ_LANES 8
#define DLQ_BLOCK_TAIL 3 /* vectors after a block's weights */
#define DLQ_WINDOW_ROWS 32

#ifndef __ASSEMBLER__
#ifdef __cplusplus
extern "C" {
#endif

/* Loops over blocks take a dlq_dots whose `weights` are blocks, whose `length`, `channel_count`
 * and `output_step` are multiples of 8, and which has no `channels`. A block's first two vectors
 * of weights come last. These loops saturate, so none needs to run again. */
dlq_dots_loop dlq_blocks_c, dlq_blocks_shortcut_c;

/* The same for a window in rows: runs of `run_length` inputs that lie `plane_step` apart.
 * `length` counts them all and one weight of zero, and is even. */
dlq_dots_loop dlq_blocks_in_rows_c;

/* A run of depthwise outputs, whose windows have the same taps inside the input. */
typedef struct {
    const int16_t *blocks;
    int16_t *output;
    int32_t group_count, pixel_count;
    int32_t tap_count, kernel_x;                /* of the whole filter */
    int32_t first_tap, row_count, column_count; /* the part inside */
    int32_t offset, column_step, pixel_step;    /* elements of the input */
    int32_t output_step;
    int32_t low, high, watch;
    const int16_t
        *rows[DLQ_WINDOW_ROWS + 1]; /* each one's first tap is at `offset`; one is spare */
    const void *job;                /* the kernel's, for a loop that needs more */
} dlq_windows;

typedef int dlq_windows_loop(const dlq_windows *windows);
dlq_windows_loop dlq_windows_c;

/* The same for a convolution that mixes its channels. Each term of a sum counts as a tap, and the
 * `column_count` in a row, a multiple of 8, lie side by side. */
dlq_windows_loop dlq_patches_c;

/* One group of either kind, whose tail lies apart. Inputs that it mixes lie at any even address. */
typedef struct {
    const dlq_windows *run;
    const int16_t *tail;
    const int16_t *first_two; /* vectors of weights, where the run's first tap is -2; or NULL */
    const int16_t *shortcut, *extra_weights; /* or NULL */
    int32_t shortcut_step;
    /* The first shifts the bias and the shortcut before the sum is added. The second, unless it is
     * 0, shifts the bias and the sum before the shortcut is. */
    int32_t early_shift, late_shift;
} dlq_any_block;

/* (x * scale + bias) >> shift. A block's weights are the scales of positive and negative x. */
typedef struct {
    const int16_t *blocks, *input;
    int16_t *output;
    int32_t group_count, pixel_count, step;
    int32_t low, high, watch;
} dlq_lines;

typedef int dlq_lines_loop(const dlq_lines *lines);
dlq_lines_loop dlq_lines_c;

/* A table's values lie 2^shift apart. Input x is in place x >> shift, held within `first` and
 * `last`, and has `mask` of it left over. Each of those fills a vector, and so does the rounding
 * half. */
typedef struct {
    int16_t first[DLQ_LANES], last[DLQ_LANES], mask[DLQ_LANES], half[DLQ_LANES];
    int16_t shift;
} dlq_spacing;

/* One for each place from `first` on: its value, and the way to the next, which may leave int16. */
typedef struct {
    int16_t value, rise;
} dlq_rise;

/* A hard swish. Minus its gate is g = min(sat(sat(round(x * slope >> first_shift)) + offset), 0),
 * in steps of 2^-15. The result is minus round(x * g >> second_shift). The halves count `unit`s. */
typedef struct {
    int16_t slope, first_half, second_half, offset, unit, first_shift, second_shift, spare;
} dlq_gate;

/* The first and the last step of a softmax over each pixel's vectors. A distance is
 * sat(((x - the pixel's peak) * factors[0] + factors[2] * factors[3]) >> shift), and `factors[1]`
 * is minus the first. A table makes weights of the distances, in the output. A share is then
 * round(weight * min(round(2^30 / their sum), 32767) >> 15). */
typedef struct {
    int16_t factors[DLQ_LANES];
    const int16_t *input;
    int16_t *output;
    int32_t pixel_count, vectors, shift;
} dlq_shares;

/* Widens an even `count` of vectors from bytes to ((byte - zero) * multiplier) >> 7. `scales`
 * is a vector of multipliers and one of zeros. */
void dlq_widen_lanes_c(const uint8_t *bytes, const int16_t *scales, int32_t count, int16_t *to);

#ifdef DLQ_HAVE_LANE_SHIFTS
#define DLQ_LANE_SHIFTS_OR(assembly, portable) assembly
#else
#define DLQ_LANE_SHIFTS_OR(assembly, portable) portable
#endif

#define DLQ_ON_MAC16(type, name, iram) type name;
#define DLQ_ON_PIE(type, name, iram) type name;
#include "dlq_registry.h"

#ifdef DLQ_HAVE_PIE
void dlq_widen_lanes_pie(const uint8_t *bytes, const int16_t *scales, int32_t count, int16_t *to);

void dlq_any_windows_pie(const dlq_any_block *block),
    dlq_any_patches_pie(const dlq_any_block *block);

/* The loops below need no constants in blocks. Kernels use them wherever the data is aligned. */

/* For groups of 8, and a shift below 30. They return the watched ends that were reached. */
int dlq_add_pie(const dlq_pairs *pairs);
int dlq_multiply_pie(const dlq_pairs *pairs);
void dlq_slopes_pie(const dlq_pairs *pairs);

/* For `count` vectors. They return whether an output reached 32767. */
int dlq_rises_pie(const int16_t *input, int16_t *output, int32_t count, const dlq_spacing *spacing,
                  const dlq_rise *rises);
int dlq_gate_pie(const int16_t *input, int16_t *output, int32_t count, const dlq_gate *gate);

/* Blends two pairs of corners by the first two weights, and those by the next two. Each two add up
 * to 2^14. A vector of 2^13 follows them. */
void dlq_blend_pie(const int16_t *const corners[4], int16_t *output, int32_t count,
                   const int16_t *weights);

/* On the P4: `count` times eight pixels of three bytes, at any address, become their levels. It
 * reads up to 24 bytes beyond them. The second swaps each pixel's first and last byte. */
typedef struct {
    const uint8_t *bytes;
    int16_t *output;
    int32_t count;
    const int32_t *levels;
    int32_t levels_step; /* in bytes, from one colour's to the next */
} dlq_pixel_run;
void dlq_levels_pie(const dlq_pixel_run *run), dlq_swapped_levels_pie(const dlq_pixel_run *run);

dlq_maxima_loop dlq_maxima_4_pie, dlq_maxima_5_pie;

/* Reduces `count` vectors that lie `step` elements apart, for each group. */
typedef struct {
    const int16_t *input;
    int16_t *output;
    int32_t group_count, count, step, shift;
    int16_t factors[3];
} dlq_reduction;

/* (sum * factors[0] + factors[1] * factors[2]) >> shift, which must fit 40 bits before the shift.
 */
void dlq_scaled_sums_pie(const dlq_reduction *reduction);
void dlq_highest_pie(const dlq_reduction *reduction);

/* The accumulators, as the chip stores them. */
typedef struct {
    uint8_t halves[2][32];
} __attribute__((aligned(16))) dlq_lane_sums;

static inline int64_t dlq_lane_sum(const dlq_lane_sums *sums, int c)
{
    const uint8_t *lane = sums->halves[c / 4] + c % 4 * DLQ_LANE_SHIFTS_OR(8, 5);
    const uint32_t low = lane[0] | lane[1] << 8 | lane[2] << 16 | (uint32_t)lane[3] << 24;
    return (int8_t)lane[4] * (INT64_C(1) << 32) + low;
}

/* Sums `count` vectors, `step` elements apart. */
void dlq_sum_lanes_pie(const int16_t *input, int32_t count, int32_t step, dlq_lane_sums *sums);

/* The same for `count` inputs at any even address, each times a vector of weights. */
void dlq_lane_dots_pie(const int16_t *input, const int16_t *weights, int32_t count,
                       dlq_lane_sums *sums);

/* The same, three times as fast, for a multiple of 8 that are aligned. It reads two vectors ahead.
 */
void dlq_chunk_dots_pie(const int16_t *input, const int16_t *weights, int32_t count,
                        dlq_lane_sums *sums);

/* The lowest and the highest of `count` vectors reach an end of int16 that is watched. */
int dlq_scan_pie(const int16_t *values, int32_t count, int32_t watch);

void dlq_copy_pie(int16_t *to, const int16_t *from, int32_t count);

/* For runs of whole vectors. The first rounds away 1 to 15 bits. The others take every other value.
 */
void dlq_shift_runs_pie(int16_t *to, const int16_t *from, const dlq_runs *runs, int32_t shift);
void dlq_even_runs_pie(int16_t *to, const int16_t *from, const dlq_runs *runs);
void dlq_odd_runs_pie(int16_t *to, const int16_t *from, const dlq_runs *runs);

/* For each of `vectors`: (the sum of `count` taps * factor + offset * 2^14) >> 28. `factors` has
 * the factor's low 14 bits, its high ones, the offset, and 1. A spare tap follows the last. */
void dlq_average_pie(const int16_t *const *taps, int32_t count, int32_t vectors,
                     const int16_t *factors, int16_t *output);

void dlq_distances_pie(const dlq_shares *shares), dlq_shares_pie(const dlq_shares *shares);

#define DLQ_PIE_OR(assembly, portable) assembly
#else
#define DLQ_PIE_OR(assembly, portable) portable
#endif

#ifdef __cplusplus
}
#endif
#endif
#endif
