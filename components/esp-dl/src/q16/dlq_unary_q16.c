#include "dlq_fixed.h"
#include "dlq_q16.h"

dlq_status DLQ_HOT(dlq_affine_q16)(const void *params, const dlq_job *job)
{
    const dlq_affine_q16_params affine = *(const dlq_affine_q16_params *)params;
    int32_t first = job->x.begin * affine.channels, pixels = job->x.end - job->x.begin;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
        for (int32_t c = job->c.begin; c < job->c.end; c++) {
            const dlq_line line = affine.lines[c];
            for (int32_t x = 0; x < pixels; x++) {
                int32_t at = x * affine.channels + c, value = in[at];
                int32_t scale = value < 0 ? line.negative_scale : line.scale;
                out[at] =
                    dlq_clamp((value * scale + line.bias) >> line.shift, affine.low, affine.high);
            }
        }
    }
    return DLQ_OK;
}

dlq_status DLQ_HOT(dlq_lookup_q16)(const void *params, const dlq_job *job)
{
    const dlq_lookup_q16_params table = *(const dlq_lookup_q16_params *)params;
    int32_t first = job->x.begin, count = job->x.end - first;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
        for (int32_t i = 0; i < count; i++) {
            uint32_t block = table.blocks[(in[i] >> 9) + 64];
            int32_t within = in[i] & 511, shift = (int32_t)(block & 15), index = within >> shift;
            const int16_t *pair = table.values + (block >> 4) + index;
            int32_t rise = (pair[1] - pair[0]) * (within - (index << shift));
            out[i] = (int16_t)(pair[0] + dlq_round_shift(rise, shift));
        }
    }
    return DLQ_OK;
}
