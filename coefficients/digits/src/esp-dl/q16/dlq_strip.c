/* Interleaves input rows so that each convolution window is contiguous. */
#include "../runtime/dlq_window.h"
#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Fills `count` columns from input pixels `step` apart, beginning at (top, left). */
static inline void fill_columns(dlq_columns *columns, const dlq_window *w, const dlq_rows *in,
                                int32_t top, int32_t left, int32_t step, int32_t count,
                                int32_t first_channel)
{
    dlq_span inside = dlq_span_inside(left, count, step, w->width);
    columns->before = inside.begin;
    columns->inside = inside.end - inside.begin;
    columns->after = count - inside.end;
    int32_t offset = columns->inside ? (left + inside.begin * step) * w->channels : 0;

    for (int32_t missing = w->kernel_y; missing > 0; missing -= DLQ_INTERLEAVED_ROWS) {
        columns->row_count = dlq_min(missing, DLQ_INTERLEAVED_ROWS);
        for (int32_t i = 0; i < columns->row_count; i++, top += w->dilation_y)
            columns->rows[i] = (uint32_t)top < (uint32_t)w->height
                                   ? (const int16_t *)dlq_row(in, top) + offset + first_channel
                                   : NULL;
        DLQ_INTERLEAVE(columns);
        columns->to += columns->row_count * columns->length;
    }
}

void DLQ_HOT(dlq_build_strip)(const dlq_conv_q16_params *conv, const dlq_job *job, int32_t y,
                              int32_t x, int32_t pixels, int32_t group)
{
    const dlq_window *w = &conv->window;
    const dlq_passes passes = dlq_passes_of(conv, pixels);
    dlq_columns columns;
    columns.length = w->channels / conv->groups;
    columns.to_step = passes.count * conv->column;
    columns.from_step = passes.step * w->channels;
    for (int32_t kx = 0; kx < passes.count; kx++) {
        columns.to = (int16_t *)job->scratch + kx * conv->column;
        fill_columns(&columns, w, &job->in[0], y * w->stride_y - w->pad_y,
                     x * w->stride_x - w->pad_x + kx * w->dilation_x, passes.step, passes.columns,
                     group * columns.length);
    }
}
