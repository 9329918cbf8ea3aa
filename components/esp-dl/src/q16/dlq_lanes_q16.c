/* Convolutions in place, and lines, whose constants are in the vector unit's blocks. */
#include "../runtime/dlq_window.h"
#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Neighbouring outputs whose windows have the same columns inside the input. */
typedef struct {
    int32_t column_count, pixel_count, first_tap, offset;
} window_run;

DLQ_INLINE dlq_status run_windows(const dlq_depthwise_lanes_q16_params *layer, const dlq_job *job,
                                  int mixes)
{
    const dlq_window *w = &layer->window;
    int32_t first = job->c.begin, depth = mixes ? w->channels : 1;
    dlq_windows run;
    run.kernel_x = w->kernel_x * depth, run.tap_count = w->kernel_y * run.kernel_x;
    run.blocks = DLQ_TABLE(int16_t, job, layer->blocks) + first * (run.tap_count + DLQ_BLOCK_TAIL);
    run.group_count = (job->c.end - first) / DLQ_LANES;
    run.column_step = w->dilation_x * w->channels, run.pixel_step = w->stride_x * w->channels;
    run.output_step = w->out_channels, run.job = job;
    run.low = layer->low, run.high = layer->high, run.watch = job->watch;

    /* The runs along a row are the same in every row, so a few are worked out at a time. */
    enum { AT_ONCE = 5 };
    window_run runs[AT_ONCE], *end;
    int has_reached = 0;
    const int32_t whole_end = dlq_min(job->x.end, dlq_whole_columns_end(w));
    dlq_windows_loop *const whole = DLQ_FUNCTION(dlq_windows_loop, job, layer->loop);
    dlq_windows_loop *const part =
        mixes ? whole : DLQ_FUNCTION(dlq_windows_loop, job, layer->edge_loop);
    for (int32_t x = job->x.begin; x < job->x.end;) {
        const int32_t corner = x * run.output_step + first;
        for (end = runs; end < runs + AT_ONCE && x < job->x.end; x += end++->pixel_count) {
            const dlq_span columns = dlq_columns_inside(w, x);
            end->column_count = (columns.end - columns.begin) * depth;
            end->pixel_count = end->column_count == run.kernel_x ? whole_end - x : 1;
            end->first_tap = columns.begin * depth;
            end->offset = columns.origin * w->channels + columns.begin * run.column_step +
                          (mixes ? 0 : first);
        }
        for (int32_t y = job->y.begin; y < job->y.end; y++) {
            const dlq_span rows = dlq_rows_inside(w, y);
            run.row_count = rows.end - rows.begin;
            for (int32_t ky = rows.begin; ky < rows.end; ky++)
                run.rows[ky - rows.begin] = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
            run.output = (int16_t *)dlq_row(&job->out, y) + corner;
            const int32_t top = rows.begin * run.kernel_x;
            const int32_t whole_count = run.row_count == w->kernel_y ? run.kernel_x : 0;
            for (const window_run *each = runs; each < end; each++) {
                run.column_count = each->column_count, run.pixel_count = each->pixel_count;
                run.first_tap = top + each->first_tap, run.offset = each->offset;
                has_reached |= (each->column_count == whole_count ? whole : part)(&run);
                run.output += run.pixel_count * run.output_step;
            }
        }
    }
    return dlq_status_of(has_reached);
}

dlq_status DLQ_HOT_ON_VECTORS(dlq_depthwise_lanes_q16)(const void *params, const dlq_job *job)
{
    return run_windows(params, job, 0);
}

dlq_status DLQ_HOT_ON_VECTORS(dlq_patches_q16)(const void *params, const dlq_job *job)
{
    return run_windows(params, job, 1);
}

dlq_status DLQ_HOT_ON_VECTORS(dlq_affine_lanes_q16)(const void *params, const dlq_job *job)
{
    const dlq_affine_lanes_q16_params *affine = params;
    int32_t first = job->c.begin, at = job->x.begin * affine->channels + first;
    dlq_lines run;
    run.blocks = DLQ_TABLE(int16_t, job, affine->blocks) + first * (2 + DLQ_BLOCK_TAIL);
    run.group_count = (job->c.end - first) / DLQ_LANES;
    run.pixel_count = job->x.end - job->x.begin, run.step = affine->channels;
    run.low = affine->low, run.high = affine->high, run.watch = job->watch;
    int32_t rows = dlq_rows_in_a_run(job, run.pixel_count * run.step);
    run.pixel_count *= rows;
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y += rows) {
        run.input = (const int16_t *)dlq_row(&job->in[0], y) + at;
        run.output = (int16_t *)dlq_row(&job->out, y) + at;
        has_reached |= DLQ_FUNCTION(dlq_lines_loop, job, affine->loop)(&run);
    }
    return dlq_status_of(has_reached);
}
