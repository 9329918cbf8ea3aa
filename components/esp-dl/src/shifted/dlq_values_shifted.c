/* Layers that compute each output from one or two values, or from one plain sum. */
#include "../q16/dlq_table.h"
#include "dlq_q16.h"
#include "dlq_rescale.h"

/* The output at (y, x, c), before the clamp. */
typedef int32_t value_at(const void *params, const dlq_job *job, int32_t y, int32_t x, int32_t c);

static DLQ_SMALL dlq_status run_values(const void *params, const dlq_job *job, int32_t channels,
                                       value_at *value)
{
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[x * channels + c] = dlq_limit(job->shifts, value(params, job, y, x, c));
    }
    return DLQ_OK;
}

static inline int32_t input_at(const dlq_job *job, int input, int32_t y, int32_t at)
{
    return ((const int16_t *)dlq_row(&job->in[input], y))[at];
}

static int32_t on_line(const void *params, const dlq_job *job, int32_t y, int32_t x, int32_t c)
{
    const dlq_affine_q16_params *p = params;
    const dlq_line *line = DLQ_TABLE(dlq_line, job, p->lines) + c;
    int32_t value = input_at(job, 0, y, x * p->channels + c);
    value *= value < 0 ? line->negative_scale : line->scale;
    return dlq_finish_sum(job->shifts, value, 0, line->bias, line->shift);
}

dlq_status dlq_affine_shifted(const void *params, const dlq_job *job)
{
    return run_values(params, job, ((const dlq_affine_q16_params *)params)->channels, on_line);
}

static int32_t on_lane(const void *params, const dlq_job *job, int32_t y, int32_t x, int32_t c)
{
    const dlq_affine_lanes_q16_params *p = params;
    const int16_t *block =
        DLQ_TABLE(int16_t, job, p->blocks) + (c & -DLQ_LANES) * (2 + DLQ_BLOCK_TAIL);
    int32_t value = input_at(job, 0, y, x * p->channels + c), lane = c & (DLQ_LANES - 1);
    value *= block[DLQ_LANES * (value < 0) + lane];
    return dlq_finish_lane(job->shifts, value, 0, block + 2 * DLQ_LANES, lane);
}

dlq_status dlq_affine_lanes_shifted(const void *params, const dlq_job *job)
{
    return run_values(params, job, ((const dlq_affine_lanes_q16_params *)params)->channels,
                      on_lane);
}

static inline int32_t operand_at(const dlq_job *job, int input, const dlq_steps *steps, int32_t y,
                                 int32_t x, int32_t c)
{
    return input_at(job, input, y * steps->y, x * steps->x + c * steps->c);
}

static int32_t added(const void *params, const dlq_job *job, int32_t y, int32_t x, int32_t c)
{
    const dlq_binary_q16_params *p = params;
    const dlq_shifts *s = job->shifts;
    const int has_room = !((p->a_scale | (p->b_scale < 0 ? -p->b_scale : p->b_scale)) >> 24);
    const int32_t unit = dlq_max(s->in[0], s->in[1]) - (has_room ? DLQ_FINE_BITS : 0);
    int64_t total = dlq_shift_by(operand_at(job, 0, &p->a, y, x, c) * p->a_scale, s->in[0] - unit) +
                    dlq_shift_by(operand_at(job, 1, &p->b, y, x, c) * p->b_scale, s->in[1] - unit);
    return dlq_rescale(total, p->shift + s->out - unit);
}

dlq_status dlq_add_shifted(const void *params, const dlq_job *job)
{
    return run_values(params, job, ((const dlq_binary_q16_params *)params)->channels, added);
}

static int32_t multiplied(const void *params, const dlq_job *job, int32_t y, int32_t x, int32_t c)
{
    const dlq_binary_q16_params *p = params;
    const dlq_shifts *s = job->shifts;
    return dlq_rescale(operand_at(job, 0, &p->a, y, x, c) * operand_at(job, 1, &p->b, y, x, c),
                       p->shift + s->out - s->in[0] - s->in[1]);
}

dlq_status dlq_multiply_shifted(const void *params, const dlq_job *job)
{
    return run_values(params, job, ((const dlq_binary_q16_params *)params)->channels, multiplied);
}

static DLQ_SMALL int32_t summed(const void *params, const dlq_job *job, int32_t y, int32_t x,
                                int32_t c)
{
    const dlq_reduce_q16_params *p = params;
    const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + x * p->count * p->channels + c;
    int64_t total = 0;
    for (int32_t i = 0; i < p->count; i++) total += in[i * p->channels];
    return dlq_rescale(total * p->multiplier, p->shift + job->shifts->out - job->shifts->in[0]);
}

DLQ_SMALL dlq_status dlq_sum_shifted(const void *params, const dlq_job *job)
{
    return run_values(params, job, ((const dlq_reduce_q16_params *)params)->channels, summed);
}

static int32_t looked_up(const void *params, const dlq_job *job, int32_t y, int32_t x, int32_t c)
{
    const dlq_lookup_q16_params *table = params;
    const int32_t at = input_at(job, 0, y, x + c) * (INT32_C(1) << job->shifts->in[0]);
    if (table->first <= at && at <= table->last)
        return dlq_rescale(dlq_look_up_any(table, job, at), job->shifts->out);
    const dlq_knot *left = DLQ_TABLE(dlq_knot, job, table->knots);
    while (left[1].x < at) left++;
    const int64_t rise = ((int64_t)left[1].y - left->y) * ((int64_t)at - left->x);
    return dlq_rescale(left->y + rise / ((int64_t)left[1].x - left->x), job->shifts->out);
}

dlq_status dlq_lookup_shifted(const void *params, const dlq_job *job)
{
    return run_values(params, job, 1, looked_up);
}
