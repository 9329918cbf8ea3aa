/* Depthwise convolution with up to nine taps, each of which has a pointer. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

enum { MOST_TAPS = 9 };

static inline int run_loop(dlq_taps_loop *loop, const dlq_taps *taps)
{
    if (DLQ_LIKELY(!loop(taps))) return 0;
    DLQ_MAC16_OR(dlq_reclamp_taps(loop, taps), (void)0);
    return 1;
}

/* How many windows from this one on lie wholly inside, or else 1. */
static inline int32_t whole_windows(int32_t start, int32_t span, int32_t stride, int32_t size)
{
    return start >= 0 && start + span < size ? (size - 1 - span - start) / stride + 1 : 1;
}

/* Runs `height` output rows, whose first reads `rows`. A missing input row is NULL. A column at an
 * edge is one run downwards, and the rest is one run for each row. */
DLQ_INLINE int run_band(const dlq_depthwise_q16_params *layer, const dlq_job *job,
                        const int16_t *const *rows, int16_t *out, int32_t height, dlq_taps *taps,
                        int kernel_y, int kernel_x)
{
    const dlq_window *w = &layer->window;
    dlq_taps_loop *const loop = DLQ_FUNCTION(dlq_taps_loop, job, layer->loop);
    int32_t down = w->stride_y * w->width * w->channels, out_down = w->out_width * w->channels;
    int has_reached = 0;
    for (int32_t x = job->x.begin, width; x < job->x.end; x += width) {
        int32_t left = x * w->stride_x - w->pad_x;
        uint32_t padded = 0;
        for (int kx = 0; kx < kernel_x; kx++) {
            int32_t source = left + kx * w->dilation_x, offset = source * w->channels;
            int is_inside = (uint32_t)source < (uint32_t)w->width;
            DLQ_UNROLL
            for (int ky = 0; ky < kernel_y; ky++) {
                int is_padding = !is_inside || !rows[ky], tap = ky * kernel_x + kx;
                taps->taps[tap] = is_padding ? taps->zeros : rows[ky] + offset;
                padded |= (uint32_t)is_padding << tap;
            }
        }
        for (int spare = kernel_y * kernel_x; spare < MOST_TAPS; spare++)
            taps->taps[spare] = taps->taps[0], padded |= (padded & 1) << spare;
        taps->padded = padded, taps->output = out + x * w->channels;
        width = whole_windows(left, (kernel_x - 1) * w->dilation_x, w->stride_x, w->width);
        width = dlq_min(width, job->x.end - x);
        int is_column = width == 1;
        taps->pixel_count = is_column ? height : width;
        taps->input_step = is_column ? down : w->stride_x * w->channels;
        taps->output_step = is_column ? out_down : w->channels;
        for (int32_t more = is_column ? 0 : height - 1;; more--) {
            has_reached |= run_loop(loop, taps);
            if (!more) break;
            DLQ_UNROLL_TAPS
            for (int tap = 0; tap < MOST_TAPS; tap++) taps->taps[tap] += down;
            taps->output += out_down;
        }
    }
    return has_reached;
}

DLQ_INLINE dlq_status run_rows(const dlq_depthwise_q16_params *layer, const dlq_job *job,
                               int kernel_y, int kernel_x)
{
    const dlq_window *w = &layer->window;
    int32_t first = job->c.begin, count = job->c.end - first;
    dlq_taps taps;
    taps.filters = DLQ_TABLE(dlq_filter_group, job, layer->filters) + first / 4;
    taps.group_count = count / 4;
    taps.low = layer->low, taps.high = layer->high, taps.watch = job->watch;

    int16_t *zeros = job->scratch;
    for (int32_t c = 0; c < count; c++) zeros[c] = 0;
    taps.zeros = zeros, taps.layer = layer;

    int has_reached = 0;
    int has_rings = job->in[0].count < (uint32_t)w->height || job->out.count < (uint32_t)job->y.end;
    for (int32_t y = job->y.begin, height = 1; y < job->y.end; y += height) {
        const int16_t *rows[MOST_TAPS];
        int32_t top = y * w->stride_y - w->pad_y, span = (kernel_y - 1) * w->dilation_y;
        if (!has_rings)
            height = dlq_min(whole_windows(top, span, w->stride_y, w->height), job->y.end - y);
        int ky = 0;
        do {
            int32_t source = top + ky * w->dilation_y;
            rows[ky] = (uint32_t)source < (uint32_t)w->height
                           ? (const int16_t *)dlq_row(&job->in[0], source) + first
                           : NULL;
        } while (++ky < kernel_y);
        has_reached |= run_band(layer, job, rows, (int16_t *)dlq_row(&job->out, y) + first, height,
                                &taps, kernel_y, kernel_x);
    }
    return dlq_status_of(has_reached);
}

dlq_status DLQ_HOT_ON_SCALARS(dlq_depthwise_3x3_q16)(const void *params, const dlq_job *job)
{
    return run_rows(params, job, 3, 3);
}

dlq_status DLQ_HOT_ON_SCALARS(dlq_depthwise_q16)(const void *params, const dlq_job *job)
{
    const dlq_depthwise_q16_params *layer = params;
    return run_rows(layer, job, layer->window.kernel_y, layer->window.kernel_x);
}
