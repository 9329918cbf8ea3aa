/* Layers that compute each output from one or two values. */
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

/* One channel of the job. */
static void run_line(const dlq_job *job, int32_t channels, int32_t c, dlq_line line)
{
    const dlq_shifts *s = job->shifts;
    int64_t bias = line.bias;
    int32_t shift = line.shift;
    const int is_restaged = dlq_restage(s, s->in[0], &bias, &shift);
    const int32_t first = job->x.begin * channels + c, low = s->low, high = s->high;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
        for (int32_t left = job->x.end - job->x.begin; left > 0;
             left--, in += channels, out += channels) {
            const int32_t product = *in * (*in < 0 ? line.negative_scale : line.scale);
            *out = dlq_clamp(DLQ_LIKELY(is_restaged)
                                 ? (product + (int32_t)bias) >> shift
                                 : dlq_finish_sum(s, product, 0, line.bias, line.shift),
                             low, high);
        }
    }
}

dlq_status dlq_affine_shifted(const void *params, const dlq_job *job)
{
    const dlq_affine_q16_params *p = params;
    for (int32_t c = job->c.begin; c < job->c.end; c++)
        run_line(job, p->channels, c, DLQ_TABLE(dlq_line, job, p->lines)[c]);
    return DLQ_OK;
}

dlq_status dlq_affine_lanes_shifted(const void *params, const dlq_job *job)
{
    const dlq_affine_lanes_q16_params *p = params;
    for (int32_t c = job->c.begin; c < job->c.end; c++) {
        const int16_t *lane = DLQ_TABLE(int16_t, job, p->blocks) +
                              (c & -DLQ_LANES) * (2 + DLQ_BLOCK_TAIL) + (c & (DLQ_LANES - 1));
        const int32_t bias = lane[2 * DLQ_LANES] - 32768 * lane[3 * DLQ_LANES];
        run_line(job, p->channels, c,
                 (dlq_line){bias, *lane, lane[DLQ_LANES], lane[4 * DLQ_LANES]});
    }
    return DLQ_OK;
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

/* Gives a copy of the parameters this shift, if the usual kernels can take it. */
static int take_shift(dlq_binary_q16_params *p, const dlq_shifts *s, int32_t shift)
{
    p->shift = shift, p->low = s->low, p->high = s->high;
    return 0 <= shift && shift <= 30;
}

static inline int is_plain(const dlq_binary_q16_params *p)
{
    return p->a_scale == 1 && p->b_scale == 1 && !p->shift;
}

static int lift_scale(int64_t *scale, int32_t bits)
{
    enum { SCALE_BITS = 14 };
    if (bits > SCALE_BITS || (*scale < 0 ? -*scale : *scale) > 1 << (SCALE_BITS - bits)) return 0;
    *scale *= 1 << bits;
    return 1;
}

dlq_status dlq_add_shifted(const void *params, const dlq_job *job)
{
    dlq_binary_q16_params p = *(const dlq_binary_q16_params *)params;
    const dlq_shifts *s = job->shifts;
    const int32_t finest = dlq_min(dlq_min(s->in[0], s->in[1]), p.shift + s->out);
    if (!lift_scale(&p.a_scale, s->in[0] - finest) || !lift_scale(&p.b_scale, s->in[1] - finest) ||
        !take_shift(&p, s, p.shift + s->out - finest))
        return run_values(params, job, p.channels, added);
    return (is_plain(params) && !is_plain(&p) ? dlq_add_any_q16 : s->kernel)(&p, job);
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
    dlq_binary_q16_params p = *(const dlq_binary_q16_params *)params;
    const dlq_shifts *s = job->shifts;
    if (p.a_scale == 1 && take_shift(&p, s, p.shift + s->out - s->in[0] - s->in[1]))
        return s->kernel(&p, job);
    return run_values(params, job, p.channels, multiplied);
}

static DLQ_COLD int32_t between_knots(const dlq_knot *left, int32_t at, int32_t shift)
{
    while (left[1].x < at) left++;
    const int64_t rise = ((int64_t)left[1].y - left->y) * ((int64_t)at - left->x);
    return dlq_rescale(left->y + rise / ((int64_t)left[1].x - left->x), shift);
}

dlq_status dlq_lookup_shifted(const void *params, const dlq_job *job)
{
    const dlq_lookup_q16_params *table = params;
    const dlq_shifts *s = job->shifts;
    const int32_t factor = INT32_C(1) << s->in[0], shift = s->out;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = dlq_row(&job->in[0], y);
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            int32_t value = in[x] * factor;
            if (DLQ_LIKELY(table->first <= value && value <= table->last)) {
                value = dlq_look_up_any(table, job, value);
                value = DLQ_LIKELY(shift >= 0) ? dlq_round_shift(value, shift)
                                               : dlq_rescale(value, shift);
            } else {
                value = between_knots(DLQ_TABLE(dlq_knot, job, table->knots), value, shift);
            }
            out[x] = dlq_limit(s, value);
        }
    }
    return DLQ_OK;
}
