#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Runs one output row. A missing input row is NULL, and padding reads the pixel of `zeros`. */
static inline void run_row(const dlq_depthwise_q16_params *layer, const dlq_job *job,
                           const int16_t *const rows[3], int16_t *out, dlq_taps *taps)
{
    const dlq_window *w = &layer->window;
    const int16_t *zeros = job->scratch;
    int32_t span = 2 * w->dilation_x;
    for (int32_t x = job->x.begin; x < job->x.end; x += taps->pixel_count) {
        int32_t left = x * w->stride_x - w->pad_x;
        for (int kx = 0; kx < 3; kx++) {
            int32_t source = left + kx * w->dilation_x, offset = source * w->channels;
            int is_inside = (uint32_t)source < (uint32_t)w->width;
            taps->taps[kx] = is_inside && rows[0] ? rows[0] + offset : zeros;
            taps->taps[kx + 3] = is_inside && rows[1] ? rows[1] + offset : zeros;
            taps->taps[kx + 6] = is_inside && rows[2] ? rows[2] + offset : zeros;
        }
        taps->pixel_count = 1;
        if (rows[0] && rows[2] && left >= 0 && left + span < w->width)
            taps->pixel_count =
                dlq_min(job->x.end - x, (w->width - 1 - span - left) / w->stride_x + 1);
        taps->output = out + x * w->channels;
        layer->loop(taps);
    }
}

dlq_status DLQ_HOT(dlq_depthwise_q16)(const void *params, const dlq_job *job)
{
    const dlq_depthwise_q16_params *layer = params;
    const dlq_window *w = &layer->window;
    int32_t first = job->c.begin, count = job->c.end - first;
    dlq_taps taps;
    taps.filters = layer->filters + first / 4;
    taps.group_count = count / 4;
    taps.input_step = w->stride_x * w->channels;
    taps.output_step = w->channels;
    taps.low = layer->low;
    taps.high = layer->high;

    int16_t *zeros = job->scratch;
    for (int32_t c = 0; c < count; c++) zeros[c] = 0;

    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *rows[3];
        for (int ky = 0; ky < 3; ky++) {
            int32_t source = y * w->stride_y - w->pad_y + ky * w->dilation_y;
            rows[ky] = (uint32_t)source < (uint32_t)w->height
                           ? (const int16_t *)dlq_row(&job->in[0], source) + first
                           : NULL;
        }
        run_row(layer, job, rows, (int16_t *)dlq_row(&job->out, y) + first, &taps);
    }
    return DLQ_OK;
}
