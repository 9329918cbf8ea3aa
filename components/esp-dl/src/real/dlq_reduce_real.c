/* Pooling and reductions. */
#include "../runtime/dlq_window.h"
#include "dlq_float.h"

static dlq_status pool_real(const dlq_pool_real_params *pool, const dlq_job *job, int is_max)
{
    const dlq_window *w = &pool->window;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dlq_span rows = dlq_rows_inside(w, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            dlq_span columns = dlq_columns_inside(w, x);
            float *out = (float *)dlq_row(&job->out, y) + x * w->channels;
            for (int32_t c = 0; c < w->channels; c++) out[c] = is_max ? -INFINITY : 0.0f;
            for (int32_t ky = rows.begin; ky < rows.end; ky++) {
                const float *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
                for (int32_t kx = columns.begin; kx < columns.end; kx++) {
                    const float *in = row + (columns.origin + kx * w->dilation_x) * w->channels;
                    for (int32_t c = 0; c < w->channels; c++)
                        out[c] = !is_max ? out[c] + in[c] : in[c] > out[c] ? in[c] : out[c];
                }
            }
            if (is_max) continue;
            float scale = 1.0f / (float)(DLQ_TABLE(int32_t, job, pool->counts_y)[y] *
                                         DLQ_TABLE(int32_t, job, pool->counts_x)[x]);
            for (int32_t c = 0; c < w->channels; c++) out[c] *= scale;
        }
    }
    return DLQ_OK;
}

dlq_status dlq_max_pool_real(const void *params, const dlq_job *job)
{
    return pool_real(params, job, 1);
}

dlq_status dlq_average_pool_real(const void *params, const dlq_job *job)
{
    return pool_real(params, job, 0);
}

static float reduce_one(const dlq_reduce_real_params *reduce, const float *in)
{
    float result = in[0];
    if (reduce->kind == DLQ_SUM) {
        for (int32_t i = 1; i < reduce->count; i++) result += in[i * reduce->channels];
        return result * reduce->scale;
    }
    int32_t at = 0;
    for (int32_t i = 1; i < reduce->count; i++) {
        float value = in[i * reduce->channels];
        if (value > result || (value == result && reduce->kind == DLQ_ARGMAX_LAST))
            result = value, at = i;
    }
    return reduce->kind == DLQ_MAX ? result : (float)at;
}

dlq_status dlq_reduce_real(const void *params, const dlq_job *job)
{
    const dlq_reduce_real_params *reduce = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *in = dlq_row(&job->in[0], y);
        float *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[x * reduce->channels + c] =
                    reduce_one(reduce, in + x * reduce->count * reduce->channels + c);
    }
    return DLQ_OK;
}
