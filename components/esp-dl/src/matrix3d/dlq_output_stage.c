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

/* Real networks need no 64-bit product or shift: their shifts are short, and a value before PReLU
 * nearly always fits the output. The rest goes to finish_any, which gives the same bits. */
void dlq_finish_sums(const dlq_output_stage *stage, const int64_t *sums, int32_t first,
                     int32_t count, int16_t *out)
{
    int32_t lift = stage->bias_exponent - stage->sum_exponent, shift = -stage->sum_exponent;
    int32_t drop = stage->alpha ? 0 : dlq_min(dlq_max(-lift, 0), 31); /* bits that cannot count */
    int32_t slope_shift = stage->alpha ? -stage->alpha_exponent - 1 : 0;
    lift += drop;
    bool is_usual =
        (uint32_t)lift <= 31 && (uint32_t)(shift - 1) <= 30 && (uint32_t)slope_shift <= 31;
    for (int32_t i = 0; i < count; i++) {
        int32_t c = first + i, bias = stage->bias ? stage->bias[c] : 0;
        if (!is_usual) {
            out[c] = finish_any(stage, sums[i], bias, c);
            continue;
        }
        uint32_t low = (uint32_t)sums[i] + ((uint32_t)(bias >> drop) << lift);
        int32_t top = (int32_t)(sums[i] >> 32) + (bias >> drop >> 1 >> (31 - lift)) +
                      (low < (uint32_t)sums[i]);
        int32_t whole = (int32_t)((uint32_t)top << (32 - shift) | low >> shift);
        uint32_t fraction = low << (32 - shift);
        bool fits = whole == (int16_t)whole && top >> (shift - 1) == whole >> 31;
        if (top >= 0 || !stage->alpha)
            whole = fits ? whole + (int32_t)(fraction >> 31) : top < 0 ? INT16_MIN : INT16_MAX;
        else if (fits)
            whole = dlq_sloped(whole, fraction, stage->alpha[c], slope_shift);
        else
            whole = finish_any(stage, sums[i], bias, c);
        out[c] = dlq_clamp(whole, stage->low, stage->high);
    }
}

bool dlq_suits_fast_loops(const dlq_output_stage *stage)
{
    /* Without PReLU, a bias's bits below the sum's unit cannot change a result that is shifted. */
    int32_t shift = -stage->sum_exponent,
            has_fine_bias = stage->bias_exponent < stage->sum_exponent;
    if (stage->alpha &&
        (has_fine_bias || (uint32_t)(-stage->alpha_exponent - 1) >= 30 || stage->low > INT16_MIN))
        return false;
    return shift <= 31 && shift >= has_fine_bias;
}

dlq_fit_class dlq_prove_channel(const dlq_output_stage *stage, int32_t channel, int64_t reach,
                                int64_t *bias)
{
    int32_t shift = -stage->sum_exponent;
    *bias = stage->alpha ? 0 : (INT64_C(1) << shift) >> 1; /* PReLU rounds later */
    if (stage->bias) *bias += dlq_scale_wide(stage->bias[channel], stage->bias_exponent + shift);
    int64_t bound = reach + (*bias < 0 ? -*bias : *bias);
    if (bound < INT32_MAX) return DLQ_FITS_NARROW;
    return bound >> 39 || bound >> shift >= INT32_MAX ? DLQ_FITS_NO_LOOP : DLQ_FITS_WIDE;
}
