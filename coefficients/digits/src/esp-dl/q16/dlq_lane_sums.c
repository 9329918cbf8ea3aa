#include "dlq_fixed.h"

void dlq_add_lane_sums(const int16_t *input, const int16_t *weights, int32_t count, int64_t *sums)
{
#ifdef DLQ_HAVE_PIE
    enum { LONGEST = 504 }; /* which cannot overflow 40 bits */
    for (; count > 0; count -= LONGEST, input += LONGEST, weights += LONGEST * DLQ_LANES) {
        uint8_t halves[2][32] DLQ_VECTOR_ALIGNED;
        dlq_lane_dots_pie(input, weights, dlq_min(count, LONGEST), halves);
        for (int c = 0; c < DLQ_LANES; c++) {
            const uint8_t *lane = halves[c / 4] + c % 4 * 5;
            uint32_t low = lane[0] | lane[1] << 8 | lane[2] << 16 | (uint32_t)lane[3] << 24;
            sums[c] += (int8_t)lane[4] * (INT64_C(1) << 32) + low;
        }
    }
#else
    for (; count > 0; count--, input++, weights += DLQ_LANES)
        for (int c = 0; c < DLQ_LANES; c++) sums[c] += *input * weights[c];
#endif
}
