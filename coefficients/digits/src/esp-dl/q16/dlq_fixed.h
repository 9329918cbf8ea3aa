/* Fixed-point primitives, as in dlq/core/fixed.py. Right shifts are arithmetic. */
#ifndef DLQ_FIXED_H
#define DLQ_FIXED_H

#include "dlq_model.h"

/* Unrolling fills the load stalls of an in-order core. A host vectorises instead. */
#if (defined(__XTENSA__) || defined(__riscv)) && defined(__GNUC__) && __GNUC__ >= 8
#define DLQ_UNROLL _Pragma("GCC unroll 4")
#define DLQ_UNROLL_TAPS _Pragma("GCC unroll 9")
#else
#define DLQ_UNROLL
#define DLQ_UNROLL_TAPS
#endif

static inline int32_t dlq_min(int32_t a, int32_t b) { return a < b ? a : b; }

static inline int32_t dlq_max(int32_t a, int32_t b) { return a > b ? a : b; }

static inline int16_t dlq_clamp(int32_t value, int32_t low, int32_t high)
{
    return (int16_t)dlq_min(dlq_max(value, low), high);
}

static inline int16_t dlq_clamp_wide(int64_t value, int32_t low, int32_t high)
{
    return (int16_t)(value < low ? low : value > high ? high : value);
}

/* Whether values that span `lowest` to `highest` reach an end of int16 that is watched. */
static inline dlq_status dlq_judge(int32_t lowest, int32_t highest, int32_t watch)
{
    int32_t reached =
        (lowest <= INT16_MIN) * DLQ_WATCH_LOW | (highest >= INT16_MAX) * DLQ_WATCH_HIGH;
    return reached & watch ? DLQ_ERROR_SATURATED : DLQ_OK;
}

static inline int32_t dlq_half(int32_t shift) { return (INT32_C(1) << shift) >> 1; }

/* Divides by 2^shift, with ties upwards. The shift is 0..30, and the sum must not overflow. */
static inline int32_t dlq_round_shift(int32_t value, int32_t shift)
{
    return (value + dlq_half(shift)) >> shift;
}

/* The same for shifts of 0..62. */
static inline int64_t dlq_round_shift_wide(int64_t value, int32_t shift)
{
    return (value + ((INT64_C(1) << shift) >> 1)) >> shift;
}

#endif
