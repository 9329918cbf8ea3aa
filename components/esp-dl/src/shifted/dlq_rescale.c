#include "dlq_rescale.h"

DLQ_COLD int32_t dlq_finish_sum(const dlq_shifts *shifts, int64_t sum, int32_t extra, int64_t bias,
                                int32_t shift)
{
    int32_t unit = dlq_max(dlq_max(shifts->in[0], shifts->in[1]), 0) - DLQ_FINE_BITS;
    int64_t total = dlq_shift_by(bias - (int32_t)((UINT32_C(1) << shift) >> 1), -unit) +
                    dlq_shift_by(sum, shifts->in[0] - unit);
    if (extra) total += dlq_shift_by(extra, shifts->in[1] - unit);
    return dlq_rescale(total, shift + shifts->out - unit);
}

DLQ_COLD DLQ_SMALL int dlq_restage(const dlq_shifts *shifts, int32_t from, int64_t *bias,
                                   int32_t *shift)
{
    const int32_t own = *shift + shifts->out - from;
    if (!shifts->least_shift || own < shifts->least_shift || own > 31 ||
        dlq_max(dlq_max(shifts->in[0], shifts->in[1]), 0) - from > DLQ_FINE_BITS)
        return 0;
    const int64_t most = (*bias < 0 ? -*bias : *bias) + DLQ_BIAS_ROOM;
    *bias = dlq_shift_by(*bias - (int32_t)((UINT32_C(1) << *shift) >> 1), -from) + (1 << (own - 1));
    *shift = own;
    return (uint64_t)(*bias + most) <= 2 * (uint64_t)most;
}
