/* What the portable loops share. None multiplies or adds in 64 bits. */
#ifndef DLQ_PORTABLE_H
#define DLQ_PORTABLE_H

#include "../q16/dlq_fixed.h"
#include "dlq_vector.h"

/* Beside the assembly they run seldom, so they stay in flash. */
#define DLQ_PORTABLE_LOOP(name) DLQ_PIE_OR(name, DLQ_MAC16_OR(name, DLQ_HOT(name)))

/* A sum that wraps, and the sum of the terms' high halves. Together they are exact for up to
 * 65,536 terms, whose low halves add up to less than 2^32. */
typedef struct {
    uint32_t wrapped;
    int32_t upper;
} dlq_split_sum;

enum { DLQ_LONGEST_SPLIT_SUM = 1 << 16 };

static inline void dlq_accumulate(dlq_split_sum *sum, int32_t term)
{
    sum->wrapped += (uint32_t)term;
    sum->upper += term >> 16;
}

/* Two products of -32768 by -32768 add up to 2^31. One less always fits, and has a high half
 * that serves as well. */
static inline void dlq_accumulate_pair(dlq_split_sum *sum, uint32_t pair)
{
    sum->wrapped += pair;
    sum->upper += (int32_t)(pair - 1) >> 16;
}

static inline dlq_split_sum dlq_split_bias(uint32_t low, int32_t high)
{
    dlq_split_sum sum = {low, (int32_t)((uint32_t)high << 16 | low >> 16)};
    return sum;
}

static inline uint32_t dlq_lower_part(dlq_split_sum sum)
{
    return sum.wrapped - ((uint32_t)sum.upper << 16);
}

static inline int64_t dlq_joined(dlq_split_sum sum)
{
    return (int64_t)sum.upper * 65536 + dlq_lower_part(sum);
}

/* A sum of up to 48 bits, shifted by 0..31 to one that fits 32. */
static inline int32_t dlq_shifted(dlq_split_sum sum, int32_t shift)
{
    int32_t top = (sum.upper + (int32_t)(dlq_lower_part(sum) >> 16)) >> 16;
    return (int32_t)(sum.wrapped >> shift | (uint32_t)top << 1 << (31 - shift));
}

static inline dlq_exact dlq_shifted_exactly(dlq_split_sum sum, int32_t shift)
{
    dlq_exact exact = {dlq_shifted(sum, shift), sum.wrapped << 1 << (31 - shift)};
    return exact;
}

#endif
