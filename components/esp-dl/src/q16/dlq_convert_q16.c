#include "dlq_q16.h"

/* Adding 32768.5 makes a value that fits positive, so that truncation rounds it. The product is
 * exact, so a fused multiply-add gives the same bits. NaN fails both comparisons. */
static inline int quantize_one(float value, float scale, int16_t *out)
{
    float lifted = value * scale + 32768.5f;
    if (lifted >= 0.0f && lifted < 65536.0f) {
        *out = (int16_t)((int32_t)lifted - 32768);
        return 1;
    }
    *out = lifted > 0.0f ? INT16_MAX : INT16_MIN;
    return 0;
}

dlq_status DLQ_HOT(dlq_quantize)(const void *params, const dlq_job *job)
{
    const dlq_quantize_params *convert = params;
    const dlq_axis along = convert->map.c;
    int32_t first = job->c.begin, count = job->c.end - first;
    float scale = convert->scale;
    int all_fit = 1;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *row = dlq_row(&job->in[0], dlq_axis_at(&convert->map.y, y));
        int16_t *out_row = (int16_t *)dlq_row(&job->out, y) + first;
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const float *in = row + dlq_axis_at(&convert->map.x, x);
            int16_t *out = out_row + x * convert->map.channels;
            if (along.table) {
                for (int32_t c = 0; c < count; c++)
                    all_fit &= quantize_one(in[along.table[first + c]], scale, out + c);
            } else {
                in += along.start + first * along.step;
                for (int32_t c = 0; c < count; c++)
                    all_fit &= quantize_one(in[c * along.step], scale, out + c);
            }
        }
    }
    return all_fit || !convert->is_checked ? DLQ_OK : DLQ_ERROR_INPUT_RANGE;
}

dlq_status DLQ_HOT(dlq_dequantize)(const void *params, const dlq_job *job)
{
    const dlq_dequantize_params *convert = params;
    const dlq_axis along = convert->map.c;
    int32_t first = job->c.begin, count = job->c.end - first;
    float scale = convert->scale;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *row = (const int16_t *)dlq_row(&job->in[0], y) + first;
        float *out_row = dlq_row(&job->out, dlq_axis_at(&convert->map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const int16_t *in = row + x * convert->map.channels;
            float *out = out_row + dlq_axis_at(&convert->map.x, x);
            if (along.table) {
                for (int32_t c = 0; c < count; c++)
                    out[along.table[first + c]] = (float)in[c] * scale;
            } else {
                out += along.start + first * along.step;
                for (int32_t c = 0; c < count; c++) out[c * along.step] = (float)in[c] * scale;
            }
        }
    }
    return DLQ_OK;
}
