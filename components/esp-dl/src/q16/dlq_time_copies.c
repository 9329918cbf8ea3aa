/* Copies into and out of the rings of a model's state, and along a long signal. */
#include "dlq_fixed.h"
#include "dlq_stream.h"

dlq_status DLQ_HOT(dlq_keep)(const void *params, const dlq_job *job)
{
    const dlq_keep_params *keep = params;
    dlq_ring *ring = (dlq_ring *)(void *)job->out.data;
    const int16_t *in = dlq_row(&job->in[0], 0);
    dlq_copy((int16_t *)(ring + 1) + ring->newest * keep->width, in + keep->start, keep->width);
    return DLQ_OK;
}

dlq_status DLQ_HOT(dlq_recall)(const void *params, const dlq_job *job)
{
    const dlq_recall_params *p = params;
    const dlq_ring *ring = dlq_row(&job->in[0], 0);
    int16_t *out = dlq_row(&job->out, 0);
    int32_t slot = ring->newest - p->oldest;
    if (slot < 0) slot += p->slots;
    for (int32_t left = p->count; left > 0;) { /* to the ring's end, and then from its start */
        dlq_runs runs = {dlq_min(left, (p->slots - slot + p->step - 1) / p->step), p->length,
                         p->length, p->step * p->width};
        const int16_t *from = (const int16_t *)(ring + 1) + slot * p->width + p->start;
        if (runs.count == 1 || runs.from_step == runs.length)
            dlq_copy(out, from, runs.count * runs.length);
        else
            dlq_copy_runs(out, from, &runs);
        out += runs.count * runs.length, left -= runs.count;
        slot += runs.count * p->step - p->slots;
    }
    return DLQ_OK;
}

dlq_status DLQ_APART(dlq_overlap)(const void *params, const dlq_job *job)
{
    const dlq_overlap_params *p = params;
    const int32_t row_size = (int32_t)job->in[0].row_bytes / 2;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t at = p->start + y * p->step, end = at + p->length, count; at < end;
             at += count, out += count) {
            if (at < 0 || at >= p->size) {
                count = (at < 0 ? dlq_min(end, 0) : end) - at;
                memset(out, 0, sizeof *out * (size_t)count);
            } else {
                const int16_t *row = dlq_row(&job->in[0], at / row_size);
                count = dlq_min(end - at, row_size - at % row_size);
                dlq_copy(out, row + at % row_size, count);
            }
        }
    }
    return DLQ_OK;
}
