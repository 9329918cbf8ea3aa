/* Elementwise operations and pools. dlq_arch.h has the contracts. */
#include "dlq_portable.h"

typedef enum { PLAIN_SUM, SCALED_SUM, PRODUCT, SLOPE } operation;

DLQ_INLINE dlq_extremes run_pairs(const dlq_pairs *pairs, operation computed)
{
    const dlq_pairs p = *pairs;
    const int16_t *a = p.a, *b = p.b;
    int16_t *out = p.output;
    int32_t count = DLQ_GROUP * p.group_count, half = dlq_half(p.shift);
    dlq_extremes seen = {0, 0};
    for (int32_t run = 0; run < p.run_count; run++, a += count, b += p.b_step, out += count) {
        DLQ_UNROLL
        for (int32_t i = 0; i < count; i++) {
            int32_t first = a[i], second = b[i];
            if (computed == SLOPE) {
                out[i] = (int16_t)(first < 0 ? dlq_round_shift(first * second, 15) : first);
                continue;
            }
            int32_t value = computed == PLAIN_SUM ? first + second
                            : computed == PRODUCT
                                ? (first * second + half) >> p.shift
                                : (first * p.a_scale + second * p.b_scale + half) >> p.shift;
            out[i] = dlq_clamp_watching(value, p.low, p.high, &seen);
        }
    }
    return seen;
}

dlq_extremes DLQ_PORTABLE_LOOP(dlq_add_plain_c)(const dlq_pairs *p)
{
    return run_pairs(p, PLAIN_SUM);
}

dlq_extremes DLQ_PORTABLE_LOOP(dlq_add_c)(const dlq_pairs *p) { return run_pairs(p, SCALED_SUM); }

dlq_extremes DLQ_PORTABLE_LOOP(dlq_multiply_c)(const dlq_pairs *p) { return run_pairs(p, PRODUCT); }

dlq_extremes DLQ_PORTABLE_LOOP(dlq_slopes_c)(const dlq_pairs *p) { return run_pairs(p, SLOPE); }

DLQ_INLINE void run_maxima(const dlq_maxima *maxima, int count)
{
    const dlq_maxima m = *maxima;
    int16_t *out = m.output;
    for (int32_t p = 0; p < m.pixel_count; p++, out += m.channels) {
        const int16_t *a = m.inputs[0] + p * m.first_step, *b = m.inputs[1] + p * m.step;
        const int16_t *c = m.inputs[2] + p * m.step, *d = m.inputs[3] + p * m.step;
        const int16_t *e = m.inputs[4] + p * m.step;
        DLQ_UNROLL
        for (int32_t i = 0; i < m.channels; i++) {
            int32_t most = dlq_max(dlq_max(a[i], b[i]), dlq_max(c[i], d[i]));
            out[i] = (int16_t)(count == 5 ? dlq_max(most, e[i]) : most);
        }
    }
}

void DLQ_PORTABLE_LOOP(dlq_maxima_4_c)(const dlq_maxima *maxima) { run_maxima(maxima, 4); }

void DLQ_PORTABLE_LOOP(dlq_maxima_5_c)(const dlq_maxima *maxima) { run_maxima(maxima, 5); }

void DLQ_PORTABLE_LOOP(dlq_sums_c)(const int16_t *in, int32_t count, int32_t step, int32_t *sums)
{
    int32_t held[DLQ_LANES] = {0};
    for (int32_t i = 0; i < count; i++) {
        DLQ_UNROLL_TAPS
        for (int c = 0; c < DLQ_LANES; c++) held[c] += in[i * step + c];
    }
    DLQ_UNROLL_TAPS
    for (int c = 0; c < DLQ_LANES; c++) sums[c] = held[c];
}
