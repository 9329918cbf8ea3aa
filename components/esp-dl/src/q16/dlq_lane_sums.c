#include "dlq_fixed.h"

DLQ_INLINE void add_sums(const int16_t *input, const int16_t *weights, int32_t count, int64_t *sums,
                         int is_aligned)
{
#ifdef DLQ_HAVE_PIE
    enum { LONGEST = 504 }; /* which cannot overflow 40 bits */
    for (; count > 0; count -= LONGEST, input += LONGEST, weights += LONGEST * DLQ_LANES) {
        dlq_lane_sums own;
        (is_aligned ? dlq_chunk_dots_pie : dlq_lane_dots_pie)(input, weights,
                                                              dlq_min(count, LONGEST), &own);
        for (int c = 0; c < DLQ_LANES; c++) sums[c] += dlq_lane_sum(&own, c);
    }
#else
    for ((void)is_aligned; count > 0; count--, input++, weights += DLQ_LANES)
        for (int c = 0; c < DLQ_LANES; c++) sums[c] += *input * weights[c];
#endif
}

void dlq_add_lane_sums(const int16_t *input, const int16_t *weights, int32_t count, int64_t *sums)
{
    add_sums(input, weights, count, sums, 0);
}

void dlq_add_aligned_sums(const int16_t *input, const int16_t *weights, int32_t count,
                          int64_t *sums)
{
    add_sums(input, weights, count, sums, 1);
}
