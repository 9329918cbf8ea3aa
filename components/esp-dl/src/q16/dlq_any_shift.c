/* Shifts of any size and sign, as in dlq/core/shifts.py. */
#include "dlq_fixed.h"

enum { FAR = 1 << 30, LONGEST_SHIFT = 62 };

DLQ_COLD DLQ_SMALL int64_t dlq_shift_by(int64_t value, int32_t bits)
{
    return bits < 0 ? value >> dlq_min(-bits, LONGEST_SHIFT) : (int64_t)((uint64_t)value << bits);
}

static inline int32_t held(int64_t value)
{
    return value == (int32_t)value ? dlq_max(dlq_min((int32_t)value, FAR), -FAR)
           : value < 0             ? -FAR
                                   : FAR;
}

DLQ_COLD int32_t dlq_rescale(int64_t value, int32_t shift)
{
    if (shift <= 0) return held(dlq_shift_by(held(value), dlq_min(-shift, 31)));
    return held((dlq_shift_by(value, 1 - shift) + 1) >> 1);
}
