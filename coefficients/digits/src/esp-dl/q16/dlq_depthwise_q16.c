/* Depthwise convolution with up to nine taps, each of which has a pointer. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

enum { MOST_TAPS = 9 };

/* Runs one output row. A missing input row is NULL, and padding reads the pixel of zeros. */
DLQ_INLINE int run_row(const dlq_depthwise_q16_params *layer, const dlq_job *job,
                       const int16_t *const *rows, int16_t *out, dlq_taps *taps, int kernel_y,
                       int kernel_x)
{
    const dlq_window *w = &layer->window;
    const int16_t *zeros = job->scratch;
    int32_t span = (kernel_x - 1) * w->dilation_x;
    int has_reached = 0;
    for (int32_t x = job->x.begin; x < job->x.end; x += taps->pixel_count) {
        int32_t left = x * w->stride_x - w->pad_x;
        for (int kx = 0; kx < kernel_x; kx++) {
            int32_t source = left + kx * w->dilation_x, offset = source * w->channels;
            int is_inside = (uint32_t)source < (uint32_t)w->width;
            DLQ_UNROLL
            for (int ky = 0; ky < kernel_y; ky++)
                taps->taps[ky * kernel_x + kx] = is_inside && rows[ky] ? rows[ky] + offset : zeros;
        }
        for (int spare = kernel_y * kernel_x; spare < MOST_TAPS; spare++)
            taps->taps[spare] = taps->taps[0];
        taps->pixel_count = 1;
        if (rows[0] && rows[kernel_y - 1] && left >= 0 && left + span < w->width)
            taps->pixel_count =
                dlq_min(job->x.end - x, (w->width - 1 - span - left) / w->stride_x + 1);
        taps->output = out + x * w->channels;
        if (DLQ_LIKELY(!layer->loop(taps))) continue;
        DLQ_MAC16_OR(dlq_mend_taps(layer->loop, taps), (void)0);
        has_reached = 1;
    }
    return has_reached;
}

DLQ_INLINE dlq_status run_rows(const dlq_depthwise_q16_params *layer, const dlq_job *job,
                               int kernel_y, int kernel_x)
{
    const dlq_window *w = &layer->window;
    int32_t first = job->c.begin, count = job->c.end - first;
    dlq_taps taps;
    taps.filters = layer->filters + first / 4;
    taps.group_count = count / 4;
    taps.input_step = w->stride_x * w->channels;
    taps.output_step = w->channels;
    taps.low = layer->low, taps.high = layer->high, taps.watch = job->watch;

    int16_t *zeros = job->scratch;
    for (int32_t c = 0; c < count; c++) zeros[c] = 0;

    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *rows[MOST_TAPS];
        int ky = 0;
        do {
            int32_t source = y * w->stride_y - w->pad_y + ky * w->dilation_y;
            rows[ky] = (uint32_t)source < (uint32_t)w->height
                           ? (const int16_t *)dlq_row(&job->in[0], source) + first
                           : NULL;
        } while (++ky < kernel_y);
        has_reached |= run_row(layer, job, rows, (int16_t *)dlq_row(&job->out, y) + first, &taps,
                               kernel_y, kernel_x);
    }
    return dlq_status_of(has_reached);
}

dlq_status DLQ_HOT(dlq_depthwise_3x3_q16)(const void *params, const dlq_job *job)
{
    return run_rows(params, job, 3, 3);
}

dlq_status DLQ_HOT(dlq_depthwise_q16)(const void *params, const dlq_job *job)
{
    const dlq_depthwise_q16_params *layer = params;
    return run_rows(layer, job, layer->window.kernel_y, layer->window.kernel_x);
}
