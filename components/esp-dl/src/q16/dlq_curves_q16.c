/* Tables and hard swishes in the forms that the vector unit takes. */
#include "dlq_table.h"

DLQ_INLINE dlq_status run_values(const dlq_lookup_q16_params *p, const dlq_job *job, int is_gate)
{
    const dlq_gate *gate = DLQ_TABLE(dlq_gate, job, p->gate);
    const dlq_spacing *spacing = DLQ_TABLE(dlq_spacing, job, p->spacing);
    const dlq_rise *rises = DLQ_TABLE(dlq_rise, job, p->rises);
    const int32_t first = job->x.begin, rows = dlq_rows_in_a_run(job, job->x.end - first);
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y += rows) {
        const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
        for (int32_t left = rows * (job->x.end - first), done; left;
             left -= done, in += done, out += done) {
#ifdef DLQ_HAVE_PIE
            if (((uintptr_t)in | (uintptr_t)out) % 16 == 0 && (done = left & -DLQ_LANES)) {
                has_reached |= is_gate ? dlq_gate_pie(in, out, done / DLQ_LANES, gate)
                                       : dlq_rises_pie(in, out, done / DLQ_LANES, spacing, rises);
                continue;
            }
#endif
            *out = (int16_t)(is_gate ? dlq_pass_gate(gate, *in)
                                     : dlq_look_up_rise(spacing, rises, *in));
            has_reached |= *out == INT16_MAX, done = 1;
        }
    }
    return dlq_status_of(has_reached && job->watch & DLQ_WATCH_HIGH);
}

dlq_status DLQ_APART(dlq_lookup_lanes_q16)(const void *params, const dlq_job *job)
{
    return run_values(params, job, 0);
}

dlq_status DLQ_APART(dlq_gate_q16)(const void *params, const dlq_job *job)
{
    return run_values(params, job, 1);
}
