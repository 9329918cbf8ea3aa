#include "dlq_fixed.h"
#include "dlq_q16.h"

/* 2^24 * exp(-distance). Computing it twice is cheaper than scratch for every class. */
static uint32_t weight_of(const dlq_softmax_q16_params *softmax, int32_t distance)
{
    if (distance >= softmax->cutoff) return 0;
    uint32_t power = ((uint32_t)distance * softmax->log2_e) >> softmax->down << softmax->up;
    const uint32_t *pair = softmax->powers + ((power >> 10) & 63);
    return (pair[0] - (((pair[0] - pair[1]) * (power & 1023)) >> 10)) >> (power >> 16);
}

static void softmax_pixel(const dlq_softmax_q16_params *softmax, const int16_t *in, int16_t *out)
{
    int32_t peak = in[0];
    for (int32_t c = 1; c < softmax->channels; c++) peak = dlq_max(peak, in[c]);

    uint64_t total = 0;
    for (int32_t c = 0; c < softmax->channels; c++) total += weight_of(softmax, peak - in[c]);

    /* A divisor of 16 bits keeps the division in 32. The total is at least 2^24. */
    int32_t dropped = 9;
    while (total >> dropped >> 16) dropped++;
    uint32_t divisor = (uint32_t)(total >> dropped);
    for (int32_t c = 0; c < softmax->channels; c++) {
        uint32_t share = (weight_of(softmax, peak - in[c]) << 6) >> (dropped - 9);
        out[c] = (int16_t)dlq_min((int32_t)((share + divisor / 2) / divisor), INT16_MAX);
    }
}

dlq_status dlq_softmax_q16(const void *params, const dlq_job *job)
{
    const dlq_softmax_q16_params *softmax = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = dlq_row(&job->in[0], y);
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            softmax_pixel(softmax, in + x * softmax->channels, out + x * softmax->channels);
    }
    return DLQ_OK;
}
