/* The one way from an exact sum to an int16: bias, PReLU, one rounding, and saturation. It is
 * exact whatever the exponents. All of them here are relative to the output's. */
#ifndef DLQ_OUTPUT_STAGE_H
#define DLQ_OUTPUT_STAGE_H

#include <stdbool.h>

#include "../q16/dlq_fixed.h"

/* With PReLU a sum has at most this many products, so that it times alpha fits 62 bits. */
enum { DLQ_LONGEST_PRELU_SUM = 1 << 16 };

typedef struct {
    const int16_t *bias, *alpha; /* either may be NULL */
    int32_t sum_exponent, bias_exponent;
    int32_t alpha_exponent; /* as it is */
    int32_t low, high;
} dlq_output_stage;

/* floor(value * 2^exponent), held within -2^62..2^62. */
int64_t dlq_scale_wide(int64_t value, int32_t exponent);

/* a * 2^a_exponent + b * 2^b_exponent, rounded and saturated. Neither exceeds 2^61. */
int16_t dlq_round_sum(int64_t a, int32_t a_exponent, int64_t b, int32_t b_exponent);

/* The same for one term, and quicker. */
static inline int16_t dlq_times_power(int32_t value, int32_t exponent)
{
    if (exponent < -30 || exponent > 0) return dlq_round_sum(value, exponent, 0, exponent);
    return dlq_clamp(dlq_round_shift(value, -exponent), INT16_MIN, INT16_MAX);
}

/* (whole + fraction / 2^32) * alpha / 2^(shift + 1), rounded, for a `whole` of 16 bits. */
static inline int32_t dlq_sloped(int32_t whole, uint32_t fraction, int32_t alpha, int32_t shift)
{
    int32_t carry =
        (int32_t)(fraction >> 16) * alpha + ((int32_t)(fraction & 0xFFFF) * alpha >> 16);
    return (((whole * alpha + (carry >> 16)) >> shift) + 1) >> 1;
}

/* Finishes the sums of `count` channels from `first`, into out[channel]. */
void dlq_finish_sums(const dlq_output_stage *stage, const int64_t *sums, int32_t first,
                     int32_t count, int16_t *out);

/* Ordered by how much of the accumulator a channel needs. */
typedef enum { DLQ_FITS_NARROW, DLQ_FITS_WIDE, DLQ_FITS_NO_LOOP } dlq_fit_class;

/* Whether the stage has the form of the fast loops' own: bias, shift, and a clamp or PReLU. */
bool dlq_suits_fast_loops(const dlq_output_stage *stage);

/* For such a stage, gives a channel's bias as the loops take it, and proves which of them can
 * hold any sum of magnitude up to `reach`. */
dlq_fit_class dlq_prove_channel(const dlq_output_stage *stage, int32_t channel, int64_t reach,
                                int64_t *bias);

#endif
