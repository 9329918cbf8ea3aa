#include "dlq_fixed.h"
#include "dlq_q16.h"

/* The weights of this many classes are kept. Computing more twice is cheaper than scratch. */
enum { KEPT = 128 };

/* 2^24 * exp(-distance). */
static inline uint32_t weight_of(const dlq_softmax_q16_params *softmax, const uint32_t *powers,
                                 int32_t distance)
{
    if (DLQ_UNLIKELY(distance >= softmax->cutoff)) return 0;
    uint32_t power = ((uint32_t)distance * softmax->log2_e) >> softmax->down;
    const uint32_t *pair = powers + ((power >> 10) & 63);
    return (pair[0] - (((pair[0] - pair[1]) * (power & 1023)) >> 10)) >> (power >> 16);
}

/* The sum of up to KEPT weights fits 32 bits. */
static uint32_t DLQ_APART(dlq_weigh)(const dlq_softmax_q16_params *params, const uint32_t *powers,
                                     const int16_t *in, int32_t count, int32_t peak,
                                     uint32_t *weights)
{
    const dlq_softmax_q16_params softmax = *params;
    uint32_t total = 0;
    for (int32_t c = 0; c < count; c++)
        total += weights[c] = weight_of(&softmax, powers, peak - in[c]);
    return total;
}

static void DLQ_APART(dlq_softmax_pixel)(const dlq_softmax_q16_params *softmax,
                                         const uint32_t *powers, const int16_t *in, int16_t *out)
{
    int32_t peak = INT16_MIN, channels = softmax->channels;
    DLQ_PIE_OR(, DLQ_UNROLL) /* beside a vector unit, few values come this way */
    for (int32_t c = 0; c < channels; c++) peak = dlq_max(peak, in[c]);

    uint32_t weights[KEPT];
    uint64_t total = 0;
    for (int32_t c = 0; c < channels; c += KEPT)
        total += dlq_weigh(softmax, powers, in + c, dlq_min(KEPT, channels - c), peak, weights);

    /* A divisor of 16 bits keeps the division in 32. The total is at least 2^24. */
    int32_t dropped = 0;
    for (total >>= 9; total >> 16; total >>= 1) dropped++;
    uint32_t divisor = (uint32_t)total;
    for (int32_t first = 0; first < channels; first += KEPT) {
        int32_t count = dlq_min(KEPT, channels - first);
        if (channels > KEPT) dlq_weigh(softmax, powers, in + first, count, peak, weights);
        for (int32_t c = 0; c < count; c++)
            out[first + c] = (int16_t)dlq_min(
                (int32_t)(((weights[c] << 6 >> dropped) + divisor / 2) / divisor), INT16_MAX);
    }
}

dlq_status dlq_softmax_q16(const void *params, const dlq_job *job)
{
    const dlq_softmax_q16_params *softmax = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = dlq_row(&job->in[0], y);
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            dlq_softmax_pixel(softmax, DLQ_TABLE(uint32_t, job, softmax->powers),
                              in + x * softmax->channels, out + x * softmax->channels);
    }
    return DLQ_OK;
}
