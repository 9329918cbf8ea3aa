/* Small depthwise filters in C, for any core. */
#include "dlq_portable.h"

typedef enum { NARROW, WIDE, EXACT } sum_kind;

DLQ_INLINE int run_taps(const dlq_taps *taps, int count, sum_kind kind)
{
    dlq_taps t = *taps;
    dlq_extremes seen = {0, 0};
    for (int32_t p = 0; p < t.pixel_count; p++) {
        int16_t *out = t.output + p * t.output_step;
        if (DLQ_UNLIKELY(t.padded) && p)
            for (int k = 0; k < count; k++) t.taps[k] += t.padded >> k & 1 ? 0 : t.input_step;
        for (int32_t g = 0, at = t.padded ? 0 : p * t.input_step; g < t.group_count;
             g++, at += 4, out += 4) {
            const dlq_filter_group *group = &t.filters[g];
            DLQ_UNROLL
            for (int c = 0; c < 4; c++) {
                const int16_t *weights = group->weights[c % 2 * 2 + c / 2];
                dlq_split_sum sum = dlq_split_bias(group->bias_low[c], group->bias_high[c]);
                DLQ_UNROLL_TAPS
                for (int k = 0; k < count; k++)
                    dlq_accumulate(&sum, t.taps[k][at + c] * weights[k]);
                int32_t shift = group->shift[c];
                if (kind == EXACT) {
                    ((dlq_exact *)(void *)t.output)[p * t.output_step + 4 * g + c] =
                        dlq_shifted_exactly(sum, shift);
                    continue;
                }
                int32_t value =
                    kind == WIDE ? dlq_shifted(sum, shift) : (int32_t)sum.wrapped >> shift;
                out[c] = dlq_clamp_watching(value, t.low, t.high, &seen);
            }
        }
    }
    return dlq_reached(seen, t.watch);
}

int DLQ_PORTABLE_LOOP(dlq_taps_three_c)(const dlq_taps *taps) { return run_taps(taps, 3, NARROW); }

int DLQ_PORTABLE_LOOP(dlq_taps_narrow_c)(const dlq_taps *taps) { return run_taps(taps, 9, NARROW); }

int DLQ_PORTABLE_LOOP(dlq_taps_wide_c)(const dlq_taps *taps) { return run_taps(taps, 9, WIDE); }

int DLQ_PORTABLE_LOOP(dlq_taps_exact_c)(const dlq_taps *taps) { return run_taps(taps, 9, EXACT); }
