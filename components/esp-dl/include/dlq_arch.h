/* The inner loops: MAC16 assembly where the core has it, and portable C with the same bits.
 * Define DLQ_PORTABLE to get the C everywhere. */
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

/* The longest sums that the unrolled loops hold. */
#define DLQ_NARROW_LENGTH 64
#define DLQ_WIDE_LENGTH 288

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

/* The dot product of each pixel's inputs with each channel's weights. */
typedef struct {
    const int16_t *input;        /* word aligned */
    const int16_t *weights;      /* [channel][length], one halfword past a word boundary */
    const dlq_channel *channels; /* followed by one spare entry */
    int16_t *output;
    int32_t length; /* a multiple of 4, at least 8 */
    int32_t pixel_count, channel_count;
    int32_t input_step; /* elements between pixels: even, and at most `length` */
    int32_t output_step;
    int32_t low, high;
} dlq_dots;

/* Halfwords that must be readable around the weights. */
#define DLQ_WEIGHTS_BEFORE 1
#define DLQ_WEIGHTS_AFTER 3

/* Four channels of a 3x3 depthwise filter. */
typedef struct {
    int16_t weights[4][9]; /* channels 0, 2, 1, 3: the low halves of two words, then the high */
    uint32_t bias_low[4];
    int8_t bias_high[4];
    uint8_t shift[4];
} dlq_filter_group;

/* A run of 3x3 depthwise outputs. */
typedef struct {
    const int16_t *taps[9]; /* the first pixel's window, row by row; word aligned */
    const dlq_filter_group *filters;
    int16_t *output;
    int32_t group_count, pixel_count;
    int32_t input_step, output_step; /* elements between pixels; even */
    int32_t low, high;
} dlq_taps;

#define DLQ_INTERLEAVED_ROWS 12

/* Each column gets `length` elements from every row in turn. Columns before and after those
 * inside the input get zeros, and so does a row that is NULL. */
typedef struct {
    int16_t *to;
    int32_t row_count, before, inside, after;
    int32_t length, to_step, from_step; /* elements */
    const int16_t *rows[DLQ_INTERLEAVED_ROWS];
} dlq_columns;

typedef void dlq_dots_loop(const dlq_dots *dots);
typedef void dlq_taps_loop(const dlq_taps *taps);

dlq_dots_loop dlq_dots_narrow_c, dlq_dots_wide_c;
dlq_taps_loop dlq_taps_narrow_c, dlq_taps_wide_c;
void dlq_interleave_c(const dlq_columns *columns);

/* Exact for any values, alignment and length. */
int64_t dlq_dot_c(const int16_t *a, const int16_t *b, int32_t length);

#ifdef DLQ_HAVE_MAC16
dlq_dots_loop dlq_dots_packed_mac16, dlq_dots_narrow_mac16, dlq_dots_wide_mac16,
    dlq_dots_long_mac16;
dlq_taps_loop dlq_taps_narrow_mac16, dlq_taps_wide_mac16;
void dlq_interleave_xtensa(const dlq_columns *columns);

/* Exact for any values: it spills the accumulator before that can wrap. `even` is word aligned,
 * `odd` is one halfword past a word boundary, and `length` is a positive multiple of 4. */
int64_t dlq_dot_mac16(const int16_t *even, const int16_t *odd, int32_t length);

#define DLQ_DOTS_PACKED dlq_dots_packed_mac16 /* narrow, and input_step equals length */
#define DLQ_DOTS_NARROW dlq_dots_narrow_mac16 /* length up to DLQ_NARROW_LENGTH */
#define DLQ_DOTS_WIDE dlq_dots_wide_mac16     /* length up to DLQ_WIDE_LENGTH */
#define DLQ_DOTS_LONG dlq_dots_long_mac16     /* any length; the best for few pixels */
#define DLQ_TAPS_NARROW dlq_taps_narrow_mac16
#define DLQ_TAPS_WIDE dlq_taps_wide_mac16
#define DLQ_DOT dlq_dot_mac16
#define DLQ_INTERLEAVE dlq_interleave_xtensa
#else
#define DLQ_DOTS_PACKED dlq_dots_narrow_c
#define DLQ_DOTS_NARROW dlq_dots_narrow_c
#define DLQ_DOTS_WIDE dlq_dots_wide_c
#define DLQ_DOTS_LONG dlq_dots_wide_c
#define DLQ_TAPS_NARROW dlq_taps_narrow_c
#define DLQ_TAPS_WIDE dlq_taps_wide_c
#define DLQ_DOT dlq_dot_c
#define DLQ_INTERLEAVE dlq_interleave_c
#endif

#ifdef __cplusplus
}
#endif
#endif
#endif
