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
static inline int16_t dlq_rescale(int32_t value, int32_t exponent)
{
    if (exponent < -30 || exponent > 0) return dlq_round_sum(value, exponent, 0, exponent);
    return dlq_clamp(dlq_round_shift(value, -exponent), INT16_MIN, INT16_MAX);
}

/* Finishes the sum of each listed channel, into out[channel]. */
void dlq_finish_sums(const dlq_output_stage *stage, const int64_t *sums, const int32_t *channels,
                     int32_t count, int16_t *out);

/* Applies PReLU to the `count` channels from `first` of a pixel that was finished without it. The
 * rounding hid part of each value; where that part could change the result, the channel is left
 * alone and listed in `open`. Gives their number. The alpha exponent is -31..0. */
int32_t dlq_settle_slopes(const dlq_output_stage *stage, int32_t first, int32_t count, int16_t *out,
                          int32_t *open);

/* Ordered by how much of the accumulator a channel needs. */
typedef enum { DLQ_FITS_NARROW, DLQ_FITS_WIDE, DLQ_FITS_NO_LOOP } dlq_fit_class;

/* Whether the stage, PReLU aside, has the form of the fast loops' own: bias, shift and clamp. */
bool dlq_suits_fast_loops(const dlq_output_stage *stage);

/* For such a stage, gives a channel's bias as the loops take it, and proves which of them can
 * hold any sum of magnitude up to `reach`. */
dlq_fit_class dlq_prove_channel(const dlq_output_stage *stage, int32_t channel, int64_t reach,
                                int64_t *bias);

#endif
