/* LayerNormalization before its scale and bias. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

/* The floor of the square root of 2^30 to 2^32 - 1. Newton's steps come down to it from above. */
static inline uint32_t root_of(uint32_t value)
{
    uint32_t root = 65535, next = (value >> 17) + 32768;
    for (; next < root; next = (next + value / next) / 2) root = next;
    return root;
}

static void DLQ_APART(dlq_standardize_pixel)(const dlq_standardize_q16_params *p, const int16_t *in,
                                             int16_t *out)
{
    uint32_t count = (uint32_t)p->channels, lifted = count * 32768u + count / 2;
    DLQ_UNROLL
    for (uint32_t c = 0; c < count; c++) lifted += (uint32_t)in[c];
    int32_t mean = (int32_t)(lifted / count) - 32768;

    uint32_t wrapped = 0, upper = 0;
    DLQ_UNROLL
    for (uint32_t c = 0; c < count; c++) {
        uint32_t distance = (uint32_t)(in[c] - mean), square = distance * distance;
        wrapped += square, upper += square >> 16;
    }
    uint64_t squares = ((uint64_t)upper << 16) + (wrapped - (upper << 16)) + p->epsilon;

    int32_t shift = p->shift;
    for (; squares >> 32; squares >>= 2) shift++;
    uint32_t scaled = (uint32_t)squares;
    for (; !(scaled >> 30); scaled <<= 2) shift--;
    int32_t multiplier = (int32_t)(p->gain / root_of(scaled));
    if (shift < 0) multiplier <<= -shift, shift = 0;
    shift = dlq_min(shift, 30);
    int32_t half = dlq_half(shift);
    DLQ_UNROLL
    for (uint32_t c = 0; c < count; c++)
        out[c] = (int16_t)(((in[c] - mean) * multiplier + half) >> shift);
}

dlq_status dlq_standardize_q16(const void *params, const dlq_job *job)
{
    const dlq_standardize_q16_params *p = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = dlq_row(&job->in[0], y);
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            dlq_standardize_pixel(p, in + x * p->channels, out + x * p->channels);
    }
    return DLQ_OK;
}
