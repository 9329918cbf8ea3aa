/* Dot products in C, for any core. */
#include <stddef.h>

#include "dlq_portable.h"

/* The assembly reads these structures by offset. */
#ifdef DLQ_HAVE_MAC16
typedef char dlq_layouts_match
    [offsetof(dlq_dots, shortcut_step) == 64 && offsetof(dlq_picture_dots, high) == 40 &&
             offsetof(dlq_band, weights) == 12 && offsetof(dlq_cells, sigmoids) == 24 &&
             offsetof(dlq_gru_units, given_scale) == 28 && offsetof(dlq_taps, zeros) == 76 &&
             offsetof(dlq_columns, rows) == 32 && offsetof(dlq_windows, rows) == 64 &&
             offsetof(dlq_exact_tile, shift) == 24 && offsetof(dlq_maxima, step) == 36 &&
             sizeof(dlq_channel) == 8 && sizeof(dlq_filter_group) == 96
         ? 1
         : -1];
#endif

/* A tile of outputs shares its loads, and its sums stay in registers. A core with vectors takes
 * one sum at a time, which its compiler vectorises. */
#if defined(__riscv)
enum { PIXELS = 2, CHANNELS = 4, SPLIT_CHANNELS = 2 };
#elif defined(__XTENSA__)
enum { PIXELS = 1, CHANNELS = 2, SPLIT_CHANNELS = 2 };
#else
enum { PIXELS = 1, CHANNELS = 1, SPLIT_CHANNELS = 1 };
#endif

/* GCC would load a whole group first, and run out of registers. */
#if defined(__GNUC__)
#define SETTLE(value) __asm__ volatile("" : "+r"(value))
#else
#define SETTLE(value) (void)0
#endif

/* On RISC-V, GCC would put each load and product right before its use, which then waits. */
#if defined(__riscv) && defined(__GNUC__)
#define HERE(value) __extension__({ SETTLE(value); })
#else
#define HERE(value) (void)0
#endif

/* Where it has MAC16, it would move each sum in and out of the accumulator. */
#if defined(__XTENSA__) && defined(__GNUC__)
#define HIDE(value) __asm__("" : "+r"(value))
#else
#define HIDE(value) (void)0
#endif

/* How many products may be added before their sum is split. */
typedef enum { PAIRS, EIGHTS, ALL } grouping;

typedef enum { NOTHING, SHORTCUTS, SLOPES, EXACT } extra_work;

typedef struct {
    const int16_t *inputs[PIXELS], *weights[CHANNELS];
    dlq_split_sum sums[PIXELS][CHANNELS];
} tile;

DLQ_INLINE void sum_vectorised(tile *t, int32_t length, grouping grouped)
{
    const int16_t *a = t->inputs[0], *b = t->weights[0];
    dlq_split_sum sum = t->sums[0][0];
    if (grouped == ALL)
        for (int32_t i = 0; i < length; i++) sum.wrapped += (uint32_t)(a[i] * b[i]);
    else
        for (int32_t i = 0; i < length; i++) dlq_accumulate(&sum, a[i] * b[i]);
    t->sums[0][0] = sum;
}

/* Adds the next `count` products to each sum. */
DLQ_INLINE void sum_group(tile *t, int count, int pixels, int channels, grouping grouped)
{
    uint32_t parts[PIXELS][CHANNELS];
    DLQ_UNROLL_TAPS
    for (int i = 0; i < count; i++) {
        int32_t inputs[PIXELS], weights[CHANNELS];
        DLQ_UNROLL
        for (int p = 0; p < pixels; p++) inputs[p] = t->inputs[p][i], HERE(inputs[p]);
        DLQ_UNROLL
        for (int c = 0; c < channels; c++) weights[c] = t->weights[c][i], HERE(weights[c]);
        DLQ_UNROLL
        for (int c = 0; c < channels; c++) {
            int32_t products[PIXELS];
            DLQ_UNROLL
            for (int p = 0; p < pixels; p++)
                products[p] = inputs[p] * weights[c], HERE(products[p]);
            DLQ_UNROLL
            for (int p = 0; p < pixels; p++) {
                dlq_split_sum *sum = &t->sums[p][c];
                uint32_t product = (uint32_t)products[p];
                HIDE(product);
                uint32_t *part = grouped == ALL ? &sum->wrapped : &parts[p][c];
                int place = grouped == PAIRS ? i % 2 : i;
                *part = grouped == ALL || place ? *part + product : product;
                if (PIXELS > 1 || (c == channels - 1 && i % 2)) SETTLE(*part);
                if (grouped == PAIRS && place) dlq_accumulate_pair(sum, *part);
                if (grouped == EIGHTS && place == count - 1) dlq_accumulate(sum, (int32_t)*part);
            }
        }
    }
    DLQ_UNROLL
    for (int p = 0; p < pixels; p++) t->inputs[p] += count;
    DLQ_UNROLL
    for (int c = 0; c < channels; c++) t->weights[c] += count;
}

DLQ_INLINE void sum_tile(tile *t, int32_t length, int pixels, int channels, grouping grouped)
{
    if (CHANNELS == 1) {
        sum_vectorised(t, length, grouped);
        return;
    }
    int count = grouped == EIGHTS ? 8 : 4;
    for (const int16_t *end = t->weights[0] + (length & -count); t->weights[0] != end;)
        sum_group(t, count, pixels, channels, grouped);
    if (count == 8 && length & 4) sum_group(t, 4, pixels, channels, grouped);
}

static inline int32_t sloped(int32_t value, int32_t slope)
{
    return value < 0 ? (int32_t)dlq_round_shift_wide((int64_t)value * slope, 15) : value;
}

DLQ_INLINE void run_tile(const dlq_dots *d, int32_t pixel, int32_t channel, int pixels,
                         int channels, grouping grouped, extra_work extra, dlq_extremes *seen)
{
    tile t;
    const dlq_channel *stages = d->channels + channel;
    DLQ_UNROLL
    for (int p = 0; p < pixels; p++) {
        t.inputs[p] = d->input + (pixel + p) * d->input_step + channel * d->plane_step;
        DLQ_UNROLL
        for (int c = 0; c < channels; c++) {
            t.weights[c] = d->weights + (channel + c) * d->length;
            t.sums[p][c] = dlq_split_bias(stages[c].bias_low, stages[c].bias_high);
            if (extra == SHORTCUTS)
                dlq_accumulate(&t.sums[p][c],
                               d->extra_weights[channel + c] *
                                   d->shortcut[(pixel + p) * d->shortcut_step + channel + c]);
        }
    }
    sum_tile(&t, d->length, pixels, channels, grouped);
    int16_t *out = d->output + pixel * d->output_step + channel;
    DLQ_UNROLL
    for (int p = 0; p < pixels; p++, out += d->output_step) {
        DLQ_UNROLL
        for (int c = 0; c < channels; c++) {
            if (extra == EXACT) {
                ((dlq_exact *)(void *)d->output)[(pixel + p) * d->output_step + channel + c] =
                    dlq_shifted_exactly(t.sums[p][c], stages[c].shift);
                continue;
            }
            int32_t value = grouped == ALL ? (int32_t)t.sums[p][c].wrapped >> stages[c].shift
                                           : dlq_shifted(t.sums[p][c], stages[c].shift);
            if (extra == SLOPES) value = sloped(value, d->extra_weights[channel + c]);
            out[c] = dlq_clamp_watching(value, d->low, d->high, seen);
        }
    }
}

DLQ_INLINE int run_dots(const dlq_dots *d, grouping grouped, extra_work extra)
{
    dlq_extremes seen = {0, 0};
    int32_t c = 0, width = grouped == ALL ? CHANNELS : SPLIT_CHANNELS;
    for (; width > 1 && !d->plane_step && c + width <= d->channel_count; c += width) {
        int32_t p = 0;
        for (; PIXELS > 1 && p + PIXELS <= d->pixel_count; p += PIXELS)
            run_tile(d, p, c, PIXELS, width, grouped, extra, &seen);
        for (; p < d->pixel_count; p++) run_tile(d, p, c, 1, width, grouped, extra, &seen);
    }
    for (; c < d->channel_count; c++)
        for (int32_t p = 0; p < d->pixel_count; p++) run_tile(d, p, c, 1, 1, grouped, extra, &seen);
    return dlq_reached(seen, d->watch);
}

int DLQ_PORTABLE_LOOP(dlq_dots_narrow_c)(const dlq_dots *dots)
{
    return run_dots(dots, ALL, NOTHING);
}

int DLQ_PORTABLE_LOOP(dlq_dots_eights_c)(const dlq_dots *dots)
{
    return run_dots(dots, EIGHTS, NOTHING);
}

DLQ_SMALL int dlq_dots_any_c(const dlq_dots *d)
{
    dlq_extremes seen = {0, 0};
    for (int32_t c = 0; c < d->channel_count; c++) {
        const dlq_channel stage = d->channels[c];
        for (int32_t p = 0; p < d->pixel_count; p++) {
            const int16_t *x = d->input + p * d->input_step + c * d->plane_step;
            const int16_t *w = d->weights + c * d->length;
            int64_t sum = stage.bias_low + stage.bias_high * (INT64_C(1) << 32);
#ifdef DLQ_HAVE_PIE /* where few layers have this layout */
            for (int32_t i = 0; i < d->length; i++) sum += x[i] * w[i];
#else
            sum += DLQ_DOT(x, w, d->length);
#endif
            d->output[p * d->output_step + c] =
                dlq_clamp_watching((int32_t)(sum >> stage.shift), d->low, d->high, &seen);
        }
    }
    return dlq_reached(seen, d->watch);
}

int DLQ_PORTABLE_LOOP(dlq_dots_wide_c)(const dlq_dots *dots)
{
    return dots->length < DLQ_LONGEST_SPLIT_SUM ? run_dots(dots, PAIRS, NOTHING)
                                                : dlq_dots_any_c(dots);
}

int DLQ_PORTABLE_LOOP(dlq_dots_shortcut_narrow_c)(const dlq_dots *dots)
{
    return run_dots(dots, ALL, SHORTCUTS);
}

int DLQ_PORTABLE_LOOP(dlq_dots_shortcut_eights_c)(const dlq_dots *dots)
{
    return run_dots(dots, EIGHTS, SHORTCUTS);
}

int DLQ_PORTABLE_LOOP(dlq_dots_shortcut_wide_c)(const dlq_dots *dots)
{
    return run_dots(dots, PAIRS, SHORTCUTS);
}

int DLQ_PORTABLE_LOOP(dlq_dots_sloped_c)(const dlq_dots *dots)
{
    return run_dots(dots, PAIRS, SLOPES);
}

int DLQ_PORTABLE_LOOP(dlq_dots_exact_c)(const dlq_dots *dots)
{
    return run_dots(dots, PAIRS, EXACT);
}

int DLQ_PORTABLE_LOOP(dlq_picture_dots_c)(const dlq_picture_dots *run)
{
    enum { BATCH = 4 };
    static const uint8_t places[DLQ_PICTURE_LENGTH] = {2,  18, 4,  0,  10, 11, 12, 13, 14, 15,
                                                       16, 17, 19, 20, 21, 22, 23, 24, 25, 26,
                                                       5,  6,  7,  8,  3,  0,  1,  9};
    int16_t windows[BATCH][DLQ_PICTURE_LENGTH];
    dlq_dots dots;
    dots.input = windows[0], dots.weights = run->weights, dots.channels = run->channels;
    dots.length = dots.input_step = DLQ_PICTURE_LENGTH, dots.plane_step = 0;
    dots.channel_count = run->channel_count, dots.output_step = run->output_step;
    dots.low = run->low, dots.high = run->high, dots.watch = run->watch;
    int has_reached = 0, way = run->output_step < 0 ? -1 : 1;
    for (int32_t first = 0; first < run->pixel_count; first += BATCH) {
        dots.pixel_count = dlq_min(BATCH, run->pixel_count - first);
        dots.output = run->output + first * run->output_step;
        for (int i = 0; i < DLQ_PICTURE_LENGTH; i++) {
            const int16_t *in = run->rows[places[i] / 9] + way * (6 * first + places[i] % 9);
            for (int32_t p = 0; p < dots.pixel_count; p++) windows[p][i] = in[way * 6 * p];
        }
        has_reached |= dlq_dots_wide_c(&dots);
    }
    return has_reached;
}

int64_t DLQ_PORTABLE_LOOP(dlq_dot_c)(const int16_t *a, const int16_t *b, int32_t length)
{
    int64_t total = 0;
    while (length > 0) {
        int32_t count = dlq_min(length, DLQ_LONGEST_SPLIT_SUM);
        dlq_split_sum sum = {0, 0};
        DLQ_UNROLL
        for (int32_t i = 0; i < count; i++) dlq_accumulate(&sum, a[i] * b[i]);
        total += dlq_joined(sum);
        a += count, b += count, length -= count;
    }
    return total;
}

void DLQ_PORTABLE_LOOP(dlq_byte_dots_c)(const int16_t *input, const int8_t *weights, int32_t length,
                                        int32_t count, uint32_t *sums)
{
    for (int32_t c = 0; c < count; c++, weights += length) {
        uint32_t sum = 0;
        DLQ_UNROLL
        for (int32_t i = 0; i < (length & ~7); i++) sum += (uint32_t)(input[i] * weights[i]);
        sums[c] = sum;
    }
}
