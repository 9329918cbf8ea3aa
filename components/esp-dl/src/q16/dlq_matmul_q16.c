/* Products of two computed matrices. The second takes the place of a layer's weights. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

dlq_status DLQ_APART(dlq_matmul_q16)(const void *params, const dlq_job *job)
{
    const dlq_matmul_q16_params *p = params;
    int32_t depth = p->depth, length = p->length;
    dlq_channel *stages = job->scratch;
    int16_t *left = (int16_t *)(void *)(stages + p->block + 1),
            *right = left + p->rows * length + DLQ_WEIGHTS_BEFORE;
    for (int32_t c = 0; c <= p->block; c++) stages[c] = p->stage;
    if (length > depth)
        dlq_copy_runs(right + depth, NULL, &(dlq_runs){p->block, length - depth, length, 0});

    dlq_dots dots = {.weights = right,
                     .channels = stages,
                     .length = length,
                     .input_step = p->rows ? length : depth,
                     .output_step = p->channels,
                     .low = INT16_MIN,
                     .high = INT16_MAX,
                     .watch = job->watch};
    int32_t at_once = p->rows ? p->rows : job->x.end;
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *a = dlq_row(&job->in[0], y), *b = dlq_row(&job->in[1], y);
        for (int32_t c = job->c.begin; c < job->c.end; c += p->block) {
            dots.channel_count = dlq_min(p->block, job->c.end - c);
            dlq_copy_runs(right, b + c * depth,
                          &(dlq_runs){dots.channel_count, depth, length, depth});
            for (int32_t x = job->x.begin; x < job->x.end; x += at_once) {
                dots.pixel_count = dlq_min(at_once, job->x.end - x);
                dots.input = p->rows ? left : a + x * depth;
                if (p->rows)
                    dlq_copy_runs(left, a + x * depth,
                                  &(dlq_runs){dots.pixel_count, depth, length, depth});
                dots.output = (int16_t *)dlq_row(&job->out, y) + x * p->channels + c;
                has_reached |= dlq_run_dots(DLQ_FUNCTION(dlq_dots_loop, job, p->loop), &dots);
            }
        }
    }
    return dlq_status_of(has_reached);
}

/* Writes the block of eight channels, whose first two vectors come last. */
static void fill_block(const dlq_matmul_q16_params *p, const int16_t *b, int16_t *block)
{
    int16_t *tail = block + DLQ_LANES * p->length;
    memset(block + DLQ_LANES * (p->depth - 2), 0,
           sizeof *block * DLQ_LANES * (size_t)(p->length - p->depth));
    for (int32_t lane = 0; lane < DLQ_LANES; lane++, b += p->depth) {
        dlq_copy_runs(block + lane, b + 2, &(dlq_runs){p->depth - 2, 1, DLQ_LANES, 1});
        tail[lane - 2 * DLQ_LANES] = b[0], tail[lane - DLQ_LANES] = b[1];
        tail[lane] = (int16_t)(p->stage.bias_low & 0x7fff);
        tail[DLQ_LANES + lane] = (int16_t)-(int32_t)(p->stage.bias_low >> 15);
        tail[2 * DLQ_LANES + lane] = p->stage.shift;
    }
}

dlq_status DLQ_APART(dlq_matmul_lanes_q16)(const void *params, const dlq_job *job)
{
    const dlq_matmul_q16_params *p = params;
    dlq_dots dots = {.weights = job->scratch,
                     .length = p->length,
                     .pixel_count = job->x.end - job->x.begin,
                     .channel_count = DLQ_LANES,
                     .input_step = p->depth,
                     .output_step = p->channels,
                     .low = INT16_MIN,
                     .high = INT16_MAX,
                     .watch = job->watch};
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dots.input = (const int16_t *)dlq_row(&job->in[0], y) + job->x.begin * p->depth;
        for (int32_t c = job->c.begin; c < job->c.end; c += DLQ_LANES) {
            fill_block(p, (const int16_t *)dlq_row(&job->in[1], y) + c * p->depth, job->scratch);
            dots.output = (int16_t *)dlq_row(&job->out, y) + job->x.begin * p->channels + c;
            has_reached |= DLQ_FUNCTION(dlq_dots_loop, job, p->loop)(&dots);
        }
    }
    return dlq_status_of(has_reached);
}
