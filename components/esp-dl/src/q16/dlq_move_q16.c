#include <string.h>

#include "dlq_fixed.h"
#include "dlq_q16.h"

dlq_status DLQ_HOT(dlq_gather_q16)(const void *params, const dlq_job *job)
{
    const dlq_gather_q16_params *gather = params;
    const dlq_axis along = gather->map.c;
    int32_t first = job->c.begin, count = job->c.end - first;
    int16_t fill = gather->fill;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int32_t source = dlq_axis_at(&gather->map.y, y);
        const int16_t *row = dlq_row(&job->in[0], dlq_max(source, 0));
        int16_t *out_row = (int16_t *)dlq_row(&job->out, y) + first;
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            int32_t offset = dlq_axis_at(&gather->map.x, x);
            int16_t *out = out_row + x * gather->map.channels;
            if (source < 0 || offset < 0) {
                for (int32_t c = 0; c < count; c++) out[c] = fill;
            } else if (along.table) {
                for (int32_t c = 0; c < count; c++) {
                    int32_t at = along.table[first + c];
                    out[c] = at < 0 ? fill : row[offset + at];
                }
            } else {
                const int16_t *in = row + offset + along.start + first * along.step;
                if (along.step == 1)
                    memcpy(out, in, (size_t)count * sizeof *out);
                else
                    for (int32_t c = 0; c < count; c++) out[c] = in[c * along.step];
            }
        }
    }
    return DLQ_OK;
}

dlq_status DLQ_HOT(dlq_concat_q16)(const void *params, const dlq_job *job)
{
    const dlq_concat_q16_params *concat = params;
    int32_t x = job->x.begin, pixels = job->x.end - x, channels = concat->channels;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * channels;
        for (int32_t i = 0; i < concat->input_count; i++) {
            int32_t width = concat->widths[i], shift = concat->shifts[i], half = dlq_half(shift);
            const int16_t *in = (const int16_t *)dlq_row(&job->in[i], y) + x * width;
            for (int32_t p = 0; p < pixels; p++)
                for (int32_t c = 0; c < width; c++)
                    out[p * channels + c] = (int16_t)((in[p * width + c] + half) >> shift);
            out += width;
        }
    }
    return DLQ_OK;
}
