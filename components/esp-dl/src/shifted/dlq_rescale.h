/* Arithmetic with shifts of any size and sign, as in dlq/core/shifts.py. */
#ifndef DLQ_RESCALE_H
#define DLQ_RESCALE_H

#include "../q16/dlq_fixed.h"
#include "dlq_shifted.h"

/* Sums are aligned this many bits below their inputs' step. */
enum { DLQ_FINE_BITS = 20 };

/* value * 2^bits, rounded down. */
int64_t dlq_shift_by(int64_t value, int32_t bits);

/* value / 2^shift, rounded, and held within -2^30..2^30. */
int32_t dlq_rescale(int64_t value, int32_t shift);

/* (sum + extra + bias) >> shift, with the first two at the offsets of the first two inputs. The
 * bias includes the rounding half. The result is at the output's offset, and not yet clamped. */
int32_t dlq_finish_sum(const dlq_shifts *shifts, int64_t sum, int32_t extra, int64_t bias,
                       int32_t shift);

static inline int16_t dlq_limit(const dlq_shifts *shifts, int32_t value)
{
    return dlq_clamp(value, shifts->low, shifts->high);
}

static inline int64_t dlq_bias_of(const dlq_channel *channel)
{
    return channel->bias_high * (INT64_C(1) << 32) + channel->bias_low;
}

static inline int32_t dlq_finish_lane(const dlq_shifts *shifts, int64_t sum, int32_t extra,
                                      const int16_t *tail, int32_t lane)
{
    return dlq_finish_sum(shifts, sum, extra, tail[lane] - 32768 * tail[DLQ_LANES + lane],
                          tail[2 * DLQ_LANES + lane]);
}

#endif
