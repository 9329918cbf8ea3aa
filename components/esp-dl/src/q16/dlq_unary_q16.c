/* Lines and tables. */
#include "dlq_fixed.h"
#include "dlq_q16.h"
#include "dlq_table.h"

DLQ_INLINE int32_t on_line(const dlq_line *line, int32_t value, int is_linear)
{
    int32_t scale = !is_linear && value < 0 ? line->negative_scale : line->scale;
    return (value * scale + line->bias) >> line->shift;
}

DLQ_INLINE dlq_status run_lines(const dlq_affine_q16_params *affine, const dlq_job *job,
                                int is_linear)
{
    enum { FEW_PIXELS = 6 };
    int32_t channels = affine->channels, low = affine->low, high = affine->high;
    int32_t first = job->x.begin * channels, pixels = job->x.end - job->x.begin;
    int32_t rows = dlq_rows_in_a_run(job, pixels * channels);
    const dlq_line *lines = DLQ_TABLE(dlq_line, job, affine->lines);
    dlq_extremes seen = {0, 0};
    pixels *= rows;
    for (int32_t y = job->y.begin; y < job->y.end; y += rows) {
        const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
        if (pixels < FEW_PIXELS) {
            for (int32_t x = 0; x < pixels; x++, in += channels, out += channels)
                for (int32_t c = job->c.begin, end = job->c.end; c < end; c++)
                    out[c] =
                        dlq_clamp_watching(on_line(&lines[c], in[c], is_linear), low, high, &seen);
            continue;
        }
        for (int32_t c = job->c.begin; c < job->c.end; c++) {
            const dlq_line line = lines[c];
            for (int32_t x = 0; x < pixels; x++)
                out[x * channels + c] = dlq_clamp_watching(
                    on_line(&line, in[x * channels + c], is_linear), low, high, &seen);
        }
    }
    return dlq_status_of(dlq_reached(seen, job->watch));
}

dlq_status DLQ_APART(dlq_affine_q16)(const void *params, const dlq_job *job)
{
    return run_lines(params, job, 1);
}

dlq_status DLQ_APART(dlq_prelu_q16)(const void *params, const dlq_job *job)
{
    return run_lines(params, job, 0);
}

dlq_status DLQ_APART(dlq_slopes_q16)(const void *params, const dlq_job *job)
{
    const dlq_slopes_q16_params *layer = params;
    int32_t count = job->c.end - job->c.begin, pixels = job->x.end - job->x.begin;
    dlq_pairs pairs = {.b = DLQ_TABLE(int16_t, job, layer->slopes) + job->c.begin};
    pairs.run_count = count == layer->channels ? pixels : 1;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t x = job->x.begin; x < job->x.end; x += pairs.run_count) {
            int32_t first = x * layer->channels + job->c.begin;
            pairs.a = (const int16_t *)dlq_row(&job->in[0], y) + first;
            pairs.output = (int16_t *)dlq_row(&job->out, y) + first;
#ifdef DLQ_HAVE_PIE
            uintptr_t all = (uintptr_t)pairs.a | (uintptr_t)pairs.b | (uintptr_t)pairs.output;
            if ((all | (uintptr_t)(2 * count)) % 16 == 0) {
                pairs.group_count = count / DLQ_LANES;
                dlq_slopes_pie(&pairs);
                continue;
            }
#endif
            pairs.group_count = count / DLQ_GROUP;
            DLQ_MAC16_OR(dlq_slopes_xtensa, dlq_slopes_c)(&pairs);
        }
    }
    return DLQ_OK;
}

DLQ_INLINE int32_t look_up_run(const dlq_table table, const int16_t *in, int16_t *out,
                               int32_t count, int is_even)
{
    int32_t highest = 0, i = 0;
#ifdef DLQ_HAVE_MAC16
    int32_t groups = count / DLQ_GROUP;
    highest = is_even ? dlq_even_table_xtensa(in, out, groups, table.values, table.shift)
                      : dlq_stretched_table_xtensa(in, out, groups, table.values, table.stretches);
    i = groups * DLQ_GROUP;
#else
    DLQ_UNROLL
#endif
    for (; i < count; i++)
        highest = dlq_max(highest, out[i] = (int16_t)dlq_look_up(&table, in[i], is_even));
    return highest;
}

DLQ_INLINE dlq_status look_up(const dlq_lookup_q16_params *table, const dlq_job *job, int is_even)
{
    int32_t first = job->x.begin, count = job->x.end - first, highest = 0;
    int32_t rows = dlq_rows_in_a_run(job, count);
    for (int32_t y = job->y.begin; y < job->y.end; y += rows) {
        const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
        highest =
            dlq_max(highest, look_up_run(dlq_table_of(table, job), in, out, rows * count, is_even));
    }
    return dlq_status_of(dlq_reached((dlq_extremes){0, highest}, job->watch));
}

dlq_status DLQ_APART(dlq_lookup_q16)(const void *params, const dlq_job *job)
{
    return look_up(params, job, 0);
}

dlq_status DLQ_APART(dlq_even_lookup_q16)(const void *params, const dlq_job *job)
{
    return look_up(params, job, 1);
}
