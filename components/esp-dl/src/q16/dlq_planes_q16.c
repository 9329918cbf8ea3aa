/* Depthwise convolution of any size. Each channel's inputs are copied to a plane of their own, in
 * which every window is contiguous, as in a strip. */
#include <string.h>

#include "../runtime/dlq_window.h"
#include "dlq_conv.h"

enum { MOST_ROWS = 5 }; /* whose pointers fit in registers */

typedef struct {
    const int16_t *rows[MOST_ROWS];
    int16_t *to;
    int32_t columns, from_step, to_step; /* elements between columns */
    int32_t pairs, plane_step;
} transfer;

/* Two channels at a time share the pointers' steps. */
DLQ_INLINE void copy_rows(const transfer *t, int row_count)
{
    int32_t from_step = t->from_step, to_step = t->to_step;
    for (int32_t pair = 0; pair < t->pairs; pair++) {
        const int16_t *rows[MOST_ROWS];
        int16_t *even = t->to + 2 * pair * t->plane_step, *odd = even + t->plane_step;
        DLQ_UNROLL_TAPS
        for (int r = 0; r < row_count; r++) rows[r] = t->rows[r] + 2 * pair;
        for (int32_t x = t->columns; x > 0; x--, even += to_step, odd += to_step) {
            DLQ_UNROLL_TAPS
            for (int r = 0; r < row_count; r++) {
                int16_t first = rows[r][0], second = rows[r][1];
                rows[r] += from_step;
                even[r] = first, odd[r] = second;
            }
        }
    }
}

static void DLQ_HOT_ON_SCALARS(dlq_copy_planes)(const transfer *t, int32_t row_count)
{
    switch (row_count) {
    case 1:
        copy_rows(t, 1);
        break;
    case 2:
        copy_rows(t, 2);
        break;
    case 3:
        copy_rows(t, 3);
        break;
    case 4:
        copy_rows(t, 4);
        break;
    default:
        copy_rows(t, MOST_ROWS);
    }
}

/* Fills the planes of `count` channels from `first`, for `pixels` outputs from `x`. */
static void DLQ_HOT_ON_SCALARS(dlq_fill_planes)(const dlq_planes_q16_params *layer,
                                                const dlq_job *job, dlq_span rows, int32_t x,
                                                int32_t pixels, int32_t first, int32_t count)
{
    const dlq_conv_q16_params *conv = &layer->conv;
    const dlq_window *w = &conv->window;
    const dlq_passes passes = dlq_passes_of(conv, pixels);
    transfer t;
    t.from_step = passes.step * w->channels, t.to_step = passes.count * conv->column;
    t.pairs = (count + 1) / 2, t.plane_step = layer->plane_step;
    for (int32_t kx = 0; kx < passes.count; kx++) {
        dlq_span inside = dlq_span_inside(x * w->stride_x - w->pad_x + kx * w->dilation_x,
                                          passes.columns, passes.step, w->width);
        int32_t offset = (inside.origin + inside.begin * passes.step) * w->channels + first;
        t.columns = inside.end - inside.begin;
        for (int32_t ky = rows.begin; t.columns && ky < rows.end; ky += MOST_ROWS) {
            int32_t row_count = dlq_min(MOST_ROWS, rows.end - ky);
            for (int32_t r = 0; r < row_count; r++)
                t.rows[r] =
                    (const int16_t *)dlq_row(&job->in[0], rows.origin + (ky + r) * w->dilation_y) +
                    offset;
            t.to = (int16_t *)job->scratch + inside.begin * t.to_step + kx * conv->column + ky;
            dlq_copy_planes(&t, row_count);
        }
    }
}

dlq_status DLQ_HOT_ON_SCALARS(dlq_planes_q16)(const void *params, const dlq_job *job)
{
    const dlq_planes_q16_params *layer = params;
    const dlq_conv_q16_params *conv = &layer->conv;
    dlq_dots dots;
    dots.input = job->scratch, dots.input_step = conv->advance * conv->column;
    dots.length = conv->length, dots.plane_step = layer->plane_step;
    dots.output_step = conv->window.channels;
    dots.low = conv->low, dots.high = conv->high, dots.watch = job->watch;

    int has_reached = 0;
    int32_t zeroed_x = -1; /* padding stays zero for as long as the same taps are inside */
    dlq_span zeroed = {0, 0, 0};
    for (int32_t x = job->x.begin; x < job->x.end; x += conv->strip_pixels) {
        dots.pixel_count = dlq_min(conv->strip_pixels, job->x.end - x);
        for (int32_t y = job->y.begin; y < job->y.end; y++) {
            dlq_span rows = dlq_rows_inside(&conv->window, y);
            if (x != zeroed_x || rows.begin > zeroed.begin || rows.end < zeroed.end)
                memset(job->scratch, 0,
                       sizeof(int16_t) * (size_t)(layer->plane_count * layer->plane_step));
            zeroed_x = x, zeroed = rows;
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * dots.output_step;
            for (int32_t c = job->c.begin; c < job->c.end; c += layer->plane_count) {
                dots.channel_count = dlq_min(layer->plane_count, job->c.end - c);
                dots.weights = DLQ_TABLE(int16_t, job, conv->weights) + c * conv->length;
                dots.channels = DLQ_TABLE(dlq_channel, job, conv->channels) + c;
                dots.output = out + c;
                dlq_fill_planes(layer, job, rows, x, dots.pixel_count, c, dots.channel_count);
                has_reached |= dlq_run_staged(conv, job, &dots, y, x, c);
            }
        }
    }
    return dlq_status_of(has_reached);
}
