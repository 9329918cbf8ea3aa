/* The inner loops: assembly where the core has MAC16, and portable C with the same bits.
 * Define DLQ_PORTABLE to get the C everywhere, or DLQ_PIE to insist on the vector unit. */
#ifndef DLQ_ARCH_H
#define DLQ_ARCH_H

#if defined(__XTENSA__) && !defined(DLQ_PORTABLE)
#include <xtensa/config/core-isa.h>
#if XCHAL_HAVE_MAC16 && XCHAL_HAVE_LOOPS && !defined(__XTENSA_CALL0_ABI__)
#define DLQ_HAVE_MAC16 1
#if defined(__has_include)
#if __has_include(<xtensa/config/tie.h>)
#include <xtensa/config/tie.h> /* names the core's coprocessors */
#endif
#endif
#if defined(XCHAL_CP_ID_COP_AI) || defined(DLQ_PIE)
#define DLQ_HAVE_PIE 1
#endif
#endif
#endif

/* Espressif's toolchains have named the P4's vector unit in two ways. */
#if defined(__riscv) && !defined(DLQ_PORTABLE) &&                                                  \
    (defined(__riscv_xesppie) || defined(__riscv_xespv) || defined(DLQ_PIE))
#define DLQ_HAVE_PIE 1
#define DLQ_HAVE_LANE_SHIFTS 1
#endif

/* The longest sums that the unrolled loops hold. */
#define DLQ_NARROW_LENGTH 64
#define DLQ_WIDE_LENGTH 288
#define DLQ_EXTRAS_LENGTH 144 /* wide, with a shortcut or slopes */
#define DLQ_PICTURE_LENGTH 28
#define DLQ_PLANE_WORDS 42 /* in a line of dlq_planar_taps */

/* The assembly loads, and never uses, up to this many bytes after its last input. */
#define DLQ_READ_AHEAD 12

#ifndef __ASSEMBLER__
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An output is clamp((sum + bias) >> shift, low, high). The bias includes the rounding half.
 * The caller proves that sum + bias fits 32 bits for the narrow loops, and otherwise that it fits
 * 40 bits, and 32 once shifted. */
typedef struct {
    uint32_t bias_low;
    int16_t bias_high, shift; /* shift is 0..31 */
} dlq_channel;

/* What a loop named `exact` writes in place of an output, and what its output step counts: the
 * shifted sum, and the bits that the shift drops. */
typedef struct {
    int32_t whole;
    uint32_t fraction; /* times 2^32 */
} dlq_exact;

/* PReLU on sums that lie back to back. A negative one is multiplied by alpha over 2^shift. */
typedef struct {
    dlq_exact *sums;
    const int16_t *alpha;
    int16_t *output;
    int32_t channel_count, pixel_count, output_step;
    int32_t shift; /* 1..30 */
} dlq_exact_tile;

/* The dot product of each pixel's inputs with each channel's weights. */
typedef struct {
    const int16_t *input;        /* word aligned */
    const int16_t *weights;      /* [channel][length], one halfword past a word boundary */
    const dlq_channel *channels; /* followed by one spare entry */
    int16_t *output;
    int32_t length; /* a multiple of 4; at least 8, but for the four, long and single loops */
    int32_t pixel_count, channel_count;
    int32_t input_step; /* elements between pixels: even, and at most `length` */
    int32_t output_step;
    int32_t low, high;
    int32_t watch;
    int32_t plane_step; /* elements from one channel's inputs to the next's: 0 unless depthwise */
    /* The rest is only for the loops that say so. */
    int32_t run_length;
    const int16_t *extra_weights; /* one for each channel */
    const int16_t *shortcut;      /* laid out as the output, but for its step */
    int32_t shortcut_step;
    int16_t *second_output;
} dlq_dots;

/* Halfwords that must be readable around the weights. */
#define DLQ_WEIGHTS_BEFORE 1
#define DLQ_WEIGHTS_AFTER 3

/* A run of outputs whose windows are three rows of nine inputs, and lie six inputs apart. With a
 * negative `output_step` it runs leftwards, and reads each row of a window backwards. A row's first
 * two inputs share a word. Each channel's weights are for these places of the window:
 *
 *     2, 18, 4, none, 10 to 17, 19 to 26, 5 to 8, 3, 0, 1, 9 */
typedef struct {
    const int16_t *rows[3];
    const int16_t *weights; /* [channel][DLQ_PICTURE_LENGTH], word aligned */
    const dlq_channel *channels;
    int16_t *output;
    int32_t pixel_count, channel_count, output_step;
    int32_t low, high;
    int32_t watch;
} dlq_picture_dots;

/* Four channels of a depthwise filter of up to nine taps. */
typedef struct {
    int16_t weights[4][9]; /* channels 0, 2, 1, 3: the low halves of two words, then the high */
    uint32_t bias_low[4];
    int8_t bias_high[4];
    uint8_t shift[4];
} dlq_filter_group;

/* A run of its outputs. */
typedef struct {
    const int16_t *taps[9]; /* the first pixel's window, row by row; word aligned */
    const dlq_filter_group *filters;
    int16_t *output;
    int32_t group_count, pixel_count;
    int32_t input_step, output_step; /* elements between pixels; even */
    int32_t low, high;
    int32_t watch;
    uint32_t padded;      /* a bit for each tap that reads `zeros` at every pixel */
    const int16_t *zeros; /* one for each channel */
    const void *layer;    /* its parameters, for a loop that needs more */
} dlq_taps;

/* A run of 3x3 outputs with sums of 32 bits, from three lines. A line has a plane of
 * DLQ_PLANE_WORDS for each two channels, with a word for each pixel. Each group has one shift. */
typedef struct {
    int16_t *lines[3];
    const dlq_filter_group *filters;
    int16_t *output;
    int32_t group_count, pixel_count, output_step;
    int32_t low, high;
    int32_t watch;
} dlq_planar_taps;

#define DLQ_INTERLEAVED_ROWS 12

/* Each column gets `length` elements from every row in turn. Columns before and after those
 * inside the input get zeros, and so does a row that is NULL. */
typedef struct {
    int16_t *to;
    int32_t row_count, before, inside, after;
    int32_t length, to_step, from_step; /* elements */
    const int16_t *rows[DLQ_INTERLEAVED_ROWS];
} dlq_columns;

/* `count` runs of `length` items each; the steps lead from one run to the next. */
typedef struct {
    int32_t count, length, to_step, from_step;
} dlq_runs;

/* Each output is the largest of up to five inputs, of which the first may be the output. */
typedef struct {
    const int16_t *inputs[5];
    int16_t *output; /* its pixels lie back to back */
    int32_t channels, pixel_count;
    int32_t first_step, step; /* elements between the pixels of the first input, and the others */
} dlq_maxima;

/* `run_count` runs of `group_count` groups, of which `a` and the output lie back to back. */
typedef struct {
    const int16_t *a, *b;
    int16_t *output;
    int32_t group_count, run_count; /* at least 1 */
    int32_t b_step;                 /* elements between runs */
    int32_t a_scale, b_scale, shift, low, high, watch;
} dlq_pairs;

/* One step of `count` units of an LSTM, whose gates i, o, f and c follow one another. A cell's
 * upper bits are in `upper`, and its lower 15 come from `out` and go to `next`. */
typedef struct {
    const uint16_t *gates;
    int16_t *upper, *out, *next;
    int32_t count, limit;
    const uint16_t *sigmoids; /* points at that of 0 */
} dlq_cells;

/* The same for a GRU. After its gates z and r come the state's sums for the candidate. */
typedef struct {
    const uint16_t *gates;
    const int16_t *state;
    int16_t *out;
    const int16_t *given;
    int32_t count, shift;
    const uint16_t *sigmoids;
    int32_t given_scale;
} dlq_gru_units;

#define DLQ_BAND_ROWS 18

/* The rows of a frame that one row of a resized picture covers. Lengths count parts of a row. */
typedef struct {
    const uint8_t *first;
    int32_t count, step; /* `step` counts bytes */
    uint16_t weights[DLQ_BAND_ROWS];
    int32_t y, top, height, row_height;
} dlq_band;

#define DLQ_GROUP 4

typedef struct {
    int32_t lowest, highest;
} dlq_extremes;

/* As the kernels with these names. They return how far the outputs went towards the ends. */
typedef dlq_extremes dlq_pairs_loop(const dlq_pairs *pairs);
dlq_pairs_loop dlq_add_plain_c, dlq_add_c, dlq_multiply_c, dlq_slopes_c;

/* The first leaves the last input out, which must still be a copy of another. */
typedef void dlq_maxima_loop(const dlq_maxima *maxima);
dlq_maxima_loop dlq_maxima_4_c, dlq_maxima_5_c;

/* Sums eight neighbouring channels over up to 65,536 pixels, `step` elements apart. */
typedef void dlq_sums_loop(const int16_t *input, int32_t count, int32_t step, int32_t *sums);
dlq_sums_loop dlq_sums_c;

/* A loop returns whether an output reached an end of int16 that is watched.
 *
 * The assembly comes in three forms, so that watching costs nothing:
 *   _clamp  clamps both ends, and watches neither;
 *   _relu   clamps the low end, and watches the high one in place of its clamp;
 *   _open   watches both ends in place of their clamps.
 * So after a MAC16 loop that returns nonzero, C must write those outputs again. */
typedef int dlq_dots_loop(const dlq_dots *dots);
typedef int dlq_picture_loop(const dlq_picture_dots *dots);
typedef int dlq_taps_loop(const dlq_taps *taps);
typedef int dlq_planar_loop(const dlq_planar_taps *taps);

/* In the second, any eight neighbouring products must fit 32 bits together. */
dlq_dots_loop dlq_dots_narrow_c, dlq_dots_eights_c, dlq_dots_wide_c;
/* These add one more product: the shortcut's value times the extra weight. */
dlq_dots_loop dlq_dots_shortcut_narrow_c, dlq_dots_shortcut_eights_c, dlq_dots_shortcut_wide_c;
/* Here a negative result is multiplied by the extra weight over 2^15, before the clamp. */
dlq_dots_loop dlq_dots_sloped_c;
dlq_dots_loop dlq_dots_exact_c;
/* Each channel has four sums of `length`, whose inputs lie `plane_step` apart. Modulo 2^32,
 * `output` gets the first three added, and `second_output` the first - the second + the last. */
dlq_dots_loop dlq_dots_two_rows_c;
dlq_picture_loop dlq_picture_dots_c;
dlq_taps_loop dlq_taps_narrow_c, dlq_taps_wide_c, dlq_taps_three_c, dlq_taps_exact_c;
dlq_planar_loop dlq_planar_c;
void dlq_interleave_c(const dlq_columns *columns);
void dlq_interleave_assembly(const dlq_columns *columns);

/* Exact for any values, alignment and length. */
int64_t dlq_dot_c(const int16_t *a, const int16_t *b, int32_t length);

/* The dot products of `input` with `count` filters of bytes, each modulo 2^32. Both are word
 * aligned, and `length` is a positive multiple of 8. */
typedef void dlq_byte_dots_loop(const int16_t *input, const int8_t *weights, int32_t length,
                                int32_t count, uint32_t *sums);
dlq_byte_dots_loop dlq_byte_dots_c;

#ifdef DLQ_HAVE_MAC16
/* dlq_registry.h has the loops that models name. These write dlq_exact, for matrix3d. */
dlq_dots_loop dlq_dots_wide_exact_mac16, dlq_dots_long_exact_mac16;
dlq_taps_loop dlq_taps_exact_mac16;

/* The first form is for a `low` above -32768, and the second for no clamp at all. */
dlq_pairs_loop dlq_add_plain_clamp_xtensa, dlq_add_plain_open_xtensa, dlq_add_clamp_xtensa,
    dlq_add_open_xtensa, dlq_multiply_clamp_xtensa, dlq_multiply_open_xtensa, dlq_slopes_xtensa;
dlq_maxima_loop dlq_maxima_4_xtensa, dlq_maxima_5_xtensa;
dlq_sums_loop dlq_sums_xtensa;

/* As dlq_lookup_q16, for `count` groups. They return the highest output, or 0. */
int32_t dlq_even_table_xtensa(const int16_t *input, int16_t *output, int32_t count,
                              const int16_t *values, int32_t shift);
int32_t dlq_stretched_table_xtensa(const int16_t *input, int16_t *output, int32_t count,
                                   const int16_t *values, const void *stretches);

/* As finish_in_c in dlq_slopes.c, unless a sum is below -32768. Returns the lowest, or 0. */
int32_t dlq_finish_tile_xtensa(const dlq_exact_tile *tile);

/* As add_pairs in dlq_resize.c. */
void dlq_add_rgb565_xtensa(const dlq_band *band, int32_t x, int32_t count, uint32_t *totals);
void dlq_add_swapped_xtensa(const dlq_band *band, int32_t x, int32_t count, uint32_t *totals);

/* As the functions of dlq_recurrence_q16.c. */
void dlq_sigmoids_xtensa(int16_t *sums, const int16_t *given, int32_t pairs, int32_t scale,
                         int32_t given_scale, const uint16_t *sigmoids);
void dlq_step_cells_xtensa(const dlq_cells *cells);
void dlq_step_gru_xtensa(const dlq_gru_units *units);

/* The first returns what `in_c`, the loop's portable twin, does. */
int dlq_reclamp_dots(dlq_dots_loop *loop, dlq_dots_loop *in_c, const dlq_dots *dots);
void dlq_reclamp_taps(dlq_taps_loop *loop, const dlq_taps *taps);

/* One output for each channel, whose `length` inputs lie `input_step` apart. Its weights fill whole
 * words, and a spare word follows the last. It clamps, and does not watch. */
void dlq_fir_mac16(const dlq_dots *dots);

dlq_byte_dots_loop dlq_byte_dots_mac16;

/* Exact for any values: it spills the accumulator before that can wrap. `even` is word aligned,
 * `odd` is one halfword past a word boundary, and `length` is a positive multiple of 4. */
int64_t dlq_dot_mac16(const int16_t *even, const int16_t *odd, int32_t length);

#define DLQ_MAC16_OR(assembly, portable) assembly
#else
#define DLQ_MAC16_OR(assembly, portable) portable
#endif

/* IRAM is for the kernels that a chip's own models use. Another chip's run from flash. */
#define DLQ_HOT_ON_VECTORS(name) DLQ_PIE_OR(DLQ_HOT(name), DLQ_APART(name))
#define DLQ_HOT_ON_SCALARS(name) DLQ_PIE_OR(DLQ_APART(name), DLQ_HOT(name))

/* As dlq_dots_wide_c, one sum at a time, in a fifth of the code. */
int dlq_dots_any_c(const dlq_dots *dots);

#define DLQ_DOT DLQ_MAC16_OR(dlq_dot_mac16, dlq_dot_c)
#define DLQ_INTERLEAVE                                                                             \
    DLQ_PIE_OR(dlq_interleave_assembly, DLQ_MAC16_OR(dlq_interleave_assembly, dlq_interleave_c))

#ifdef __cplusplus
}
#endif
#endif
#endif
