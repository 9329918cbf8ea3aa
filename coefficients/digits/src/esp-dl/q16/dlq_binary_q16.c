#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Computes `count` neighbouring outputs. */
typedef void run_loop(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                      int16_t *out, int32_t count);

static void DLQ_HOT(dlq_add_run)(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                                 int16_t *out, int32_t count)
{
    int32_t shift = p->shift, low = p->low, high = p->high, half = dlq_half(shift);
    int32_t a_scale = (int32_t)p->a_scale, b_scale = (int32_t)p->b_scale;
    if (p->a.c && p->b.c) { /* two at a time, so that each fills the other's stalls */
        for (int32_t pairs = count / 2; pairs > 0; pairs--, a += 2, b += 2, out += 2) {
            int32_t even = a[0] * a_scale + half, odd = a[1] * a_scale + half;
            even += b[0] * b_scale, odd += b[1] * b_scale;
            out[0] = dlq_clamp(even >> shift, low, high);
            out[1] = dlq_clamp(odd >> shift, low, high);
        }
        count %= 2;
    }
    for (int32_t i = 0; i < count; i++)
        out[i] = dlq_clamp((a[i * p->a.c] * a_scale + b[i * p->b.c] * b_scale + half) >> shift, low,
                           high);
}

static void DLQ_HOT(dlq_multiply_run)(const dlq_binary_q16_params *p, const int16_t *a,
                                      const int16_t *b, int16_t *out, int32_t count)
{
    int32_t a_step = p->a.c, b_step = p->b.c, shift = p->shift, low = p->low, high = p->high;
    int32_t half = dlq_half(shift);
    for (int32_t i = 0; i < count; i++)
        out[i] = dlq_clamp((a[i * a_step] * b[i * b_step] + half) >> shift, low, high);
}

static void add_wide_run(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                         int16_t *out, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        int64_t sum = a[i * p->a.c] * p->a_scale + b[i * p->b.c] * p->b_scale;
        out[i] = dlq_clamp_wide(dlq_round_shift_wide(sum, p->shift), p->low, p->high);
    }
}

static void multiply_wide_run(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                              int16_t *out, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        int64_t product = a[i * p->a.c] * b[i * p->b.c] * p->a_scale;
        out[i] = dlq_clamp_wide(dlq_round_shift_wide(product, p->shift), p->low, p->high);
    }
}

static dlq_status DLQ_HOT(dlq_broadcast)(const dlq_binary_q16_params *p, const dlq_job *job,
                                         run_loop *run)
{
    int32_t c = job->c.begin;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *a = (const int16_t *)dlq_row(&job->in[0], y * p->a.y) + c * p->a.c;
        const int16_t *b = (const int16_t *)dlq_row(&job->in[1], y * p->b.y) + c * p->b.c;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + c;
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            run(p, a + x * p->a.x, b + x * p->b.x, out + x * p->channels, job->c.end - c);
    }
    return DLQ_OK;
}

dlq_status DLQ_HOT(dlq_add_q16)(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, dlq_add_run);
}

dlq_status DLQ_HOT(dlq_multiply_q16)(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, dlq_multiply_run);
}

dlq_status dlq_add_wide_q16(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, add_wide_run);
}

dlq_status dlq_multiply_wide_q16(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, multiply_wide_run);
}
