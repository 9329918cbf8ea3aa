#include "dlq_output_stage.h"

int64_t dlq_scale_wide(int64_t value, int32_t exponent)
{
    const int64_t limit = INT64_C(1) << 62;
    if (exponent <= 0) return value >> dlq_min(-exponent, 63);
    exponent = dlq_min(exponent, 62);
    if (value > limit >> exponent) return limit;
    if (value < -(limit >> exponent)) return -limit;
    return (int64_t)((uint64_t)value << exponent);
}

/* floor(2 * (a * 2^a_exponent + b * 2^b_exponent)). The terms meet in a unit that loses no bit of
 * the coarser one, and of the finer one only bits that the floor drops anyway. A term that
 * saturates there outweighs the other. */
static int64_t in_halves(int64_t a, int32_t a_exponent, int64_t b, int32_t b_exponent)
{
    int32_t fine = dlq_min(a_exponent, b_exponent), coarse = dlq_max(a_exponent, b_exponent);
    int32_t unit = dlq_max(fine, dlq_min(coarse, -1));
    int64_t sum = dlq_scale_wide(a, a_exponent - unit) + dlq_scale_wide(b, b_exponent - unit);
    return dlq_scale_wide(sum, unit + 1);
}

int16_t dlq_round_sum(int64_t a, int32_t a_exponent, int64_t b, int32_t b_exponent)
{
    return dlq_clamp_wide((in_halves(a, a_exponent, b, b_exponent) + 1) >> 1, INT16_MIN, INT16_MAX);
}

static int16_t finish_any(const dlq_output_stage *stage, int64_t sum, int32_t bias, int32_t channel)
{
    int32_t sum_exponent = stage->sum_exponent, bias_exponent = stage->bias_exponent;
    if (stage->alpha && in_halves(sum, sum_exponent, bias, bias_exponent) < 0) {
        sum *= stage->alpha[channel], sum_exponent += stage->alpha_exponent;
        bias *= stage->alpha[channel], bias_exponent += stage->alpha_exponent;
    }
    return dlq_clamp(dlq_round_sum(sum, sum_exponent, bias, bias_exponent), stage->low,
                     stage->high);
}

void dlq_finish_sums(const dlq_output_stage *stage, const int64_t *sums, int32_t first,
                     int32_t count, int16_t *out)
{
    const dlq_output_stage s = *stage;
    int32_t lift = s.bias_exponent - s.sum_exponent, to_halves = -s.sum_exponent - 1;
    int32_t negative_to_halves = to_halves - s.alpha_exponent;
    /* In real networks the bias is a small multiple of the sum's unit, and all shifts go right. */
    bool is_usual = lift >= 0 && lift <= 30 && to_halves >= 0 && to_halves <= 63 &&
                    negative_to_halves >= 0 && negative_to_halves <= 63;
    for (int32_t i = 0; i < count; i++) {
        int32_t bias = s.bias ? s.bias[first + i] : 0;
        if (!is_usual) {
            out[i] = finish_any(stage, sums[i], bias, first + i);
            continue;
        }
        int64_t value = sums[i] + (int64_t)((uint64_t)(int64_t)bias << (lift & 31));
        if (value < 0 && s.alpha)
            value = value * s.alpha[first + i] >> negative_to_halves;
        else
            value >>= to_halves;
        int32_t halves = value == (int32_t)value ? (int32_t)value
                         : value < 0             ? INT32_MIN
                                                 : INT32_MAX;
        out[i] = dlq_clamp((halves >> 1) + (halves & 1), s.low, s.high);
    }
}

bool dlq_suits_fast_loops(const dlq_output_stage *stage)
{
    /* The bits of a bias below the sum's unit cannot change a result that is shifted further. */
    int32_t shift = -stage->sum_exponent;
    return !stage->alpha && shift <= 31 && shift >= (stage->bias_exponent < stage->sum_exponent);
}

dlq_fit_class dlq_prove_channel(const dlq_output_stage *stage, int32_t channel, int64_t reach,
                                int64_t *bias)
{
    int32_t shift = -stage->sum_exponent;
    *bias = (INT64_C(1) << shift) >> 1;
    if (stage->bias) *bias += dlq_scale_wide(stage->bias[channel], stage->bias_exponent + shift);
    int64_t bound = reach + (*bias < 0 ? -*bias : *bias);
    if (bound <= INT32_MAX) return DLQ_FITS_NARROW;
    return bound >> 39 || bound >> shift > INT32_MAX ? DLQ_FITS_NO_LOOP : DLQ_FITS_WIDE;
}
