#include "dlq_float.h"

dlq_status dlq_unary_real(const void *params, const dlq_job *job)
{
    const dlq_activation *function = &((const dlq_unary_real_params *)params)->function;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *in = dlq_row(&job->in[0], y);
        float *out = dlq_row(&job->out, y);
        const int32_t first = job->x.begin, end = job->x.end;
        /* A call would cost more than the product. */
        if (DLQ_FUNCTION(dlq_curve, job, function->curve) == dlq_curve_square)
            for (int32_t x = first; x < end; x++) out[x] = in[x] * in[x];
        else
            for (int32_t x = first; x < end; x++) out[x] = dlq_apply(job, function, in[x]);
    }
    return DLQ_OK;
}

void dlq_run_real_lines(const dlq_real_lines *lines, const dlq_job *job)
{
    const dlq_real_lines affine = *lines;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *in = dlq_row(&job->in[0], y);
        float *out = dlq_row(&job->out, y);
        for (int32_t c = job->c.begin; c < job->c.end; c++) {
            float scale = affine.scale[c], negative = affine.negative_scale[c];
            float bias = affine.bias[c];
            for (int32_t x = job->x.begin; x < job->x.end; x++) {
                float value = in[x * affine.channels + c];
                out[x * affine.channels + c] = dlq_clamp_real(
                    value * (value < 0.0f ? negative : scale) + bias, affine.low, affine.high);
            }
        }
    }
}

dlq_status dlq_affine_real(const void *params, const dlq_job *job)
{
    const dlq_affine_real_params *p = params;
    const dlq_real_lines lines = {DLQ_TABLE(float, job, p->scale),
                                  DLQ_TABLE(float, job, p->negative_scale),
                                  DLQ_TABLE(float, job, p->bias),
                                  p->channels,
                                  p->low,
                                  p->high};
    dlq_run_real_lines(&lines, job);
    return DLQ_OK;
}

static inline float combine(dlq_binary_kind kind, float a, float b)
{
    if (kind == DLQ_ADD) return a + b;
    if (kind == DLQ_MUL) return a * b;
    if (kind == DLQ_SUB) return a - b;
    if (kind == DLQ_DIV) return a / b;
    if (kind == DLQ_POW) return powf(a, b);
    if (kind == DLQ_GATE) return a > 0.5f ? b : 0.0f;
    return a < 0.0f ? a * b : a;
}

dlq_status dlq_binary_real(const void *params, const dlq_job *job)
{
    const dlq_binary_real_params p = *(const dlq_binary_real_params *)params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *a = dlq_row(&job->in[0], y * p.a.y), *b = dlq_row(&job->in[1], y * p.b.y);
        float *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[x * p.channels + c] = dlq_clamp_real(
                    combine(p.kind, a[x * p.a.x + c * p.a.c], b[x * p.b.x + c * p.b.c]), p.low,
                    p.high);
    }
    return DLQ_OK;
}
