#include "../runtime/dlq_window.h"
#include "dlq_copy.h"
#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Copies `count` pixels of a row, `step` apart from `x`, with zeros for those outside it. */
static inline void copy_padded(int16_t *to, const int16_t *row, const dlq_window *window, int32_t x,
                               int32_t step, dlq_runs runs)
{
    int32_t count = runs.count;
    dlq_span inside = dlq_span_inside(x, row ? count : 0, step, window->width);
    int32_t before = inside.begin, end = inside.end;
    if ((runs.count = before) > 0) dlq_zero_runs(to, &runs);
    if ((runs.count = count - end) > 0) dlq_zero_runs(to + end * runs.to_step, &runs);
    if ((runs.count = end - before) > 0)
        dlq_copy_runs(to + before * runs.to_step, row + (x + before * step) * window->channels,
                      &runs);
}

void DLQ_HOT(dlq_build_strip)(const dlq_conv_q16_params *conv, const dlq_job *job, int32_t y,
                              int32_t x, int32_t pixels, int32_t group)
{
    const dlq_window *w = &conv->window;
    int32_t inputs = w->channels / conv->groups, left = x * w->stride_x - w->pad_x;
    /* Windows that overlap share their columns. Others are gathered a kernel column at a time. */
    int is_shared = w->dilation_x == 1 && conv->advance == w->stride_x;
    int32_t passes = is_shared ? 1 : w->kernel_x, step = is_shared ? 1 : w->stride_x;
    dlq_runs runs = {is_shared ? (pixels - 1) * w->stride_x + w->kernel_x : pixels, inputs,
                     passes * conv->column, step * w->channels};

    for (int32_t ky = 0; ky < w->kernel_y; ky++) {
        int32_t source = y * w->stride_y - w->pad_y + ky * w->dilation_y;
        const int16_t *row = NULL;
        if (source >= 0 && source < w->height)
            row = (const int16_t *)dlq_row(&job->in[0], source) + group * inputs;
        for (int32_t kx = 0; kx < passes; kx++)
            copy_padded((int16_t *)job->scratch + kx * conv->column + ky * inputs, row, w,
                        left + kx * w->dilation_x, step, runs);
    }
}

static inline void select_channels(dlq_dots *dots, const dlq_conv_q16_params *conv, int32_t begin,
                                   int32_t end)
{
    dots->weights = conv->weights + DLQ_WEIGHTS_BEFORE + begin * conv->length;
    dots->channels = conv->channels + begin;
    dots->channel_count = end - begin;
}

static inline void run_in_place(const dlq_conv_q16_params *conv, const dlq_job *job, dlq_dots *dots)
{
    int32_t x = job->x.begin, columns = job->x.end - x, rows = 1;
    if (columns == conv->window.out_width && (uint32_t)job->y.end <= job->in[0].count &&
        (uint32_t)job->y.end <= job->out.count)
        rows = job->y.end - job->y.begin; /* they lie back to back: one run of pixels */

    select_channels(dots, conv, job->c.begin, job->c.end);
    dots->input_step = conv->length;
    dots->pixel_count = rows * columns;
    for (int32_t y = job->y.begin; y < job->y.end; y += rows) {
        dots->input = (const int16_t *)dlq_row(&job->in[0], y) + x * conv->length;
        dots->output = (int16_t *)dlq_row(&job->out, y) + x * dots->output_step + job->c.begin;
        conv->loop(dots);
    }
}

static inline void run_on_strips(const dlq_conv_q16_params *conv, const dlq_job *job,
                                 dlq_dots *dots)
{
    int32_t outputs = conv->window.out_channels / conv->groups;
    dots->input = job->scratch;
    dots->input_step = conv->advance * conv->column;
    for (int32_t c = job->c.begin; c < job->c.end; c += dots->channel_count) {
        int32_t group = c / outputs;
        select_channels(dots, conv, c, dlq_min(job->c.end, (group + 1) * outputs));
        for (int32_t y = job->y.begin; y < job->y.end; y++) {
            int16_t *row = dlq_row(&job->out, y);
            for (int32_t x = job->x.begin; x < job->x.end; x += conv->strip_pixels) {
                dots->pixel_count = dlq_min(conv->strip_pixels, job->x.end - x);
                dots->output = row + x * dots->output_step + c;
                dlq_build_strip(conv, job, y, x, dots->pixel_count, group);
                conv->loop(dots);
            }
        }
    }
}

dlq_status DLQ_HOT(dlq_conv_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_q16_params *conv = params;
    dlq_dots dots;
    dots.length = conv->length;
    dots.output_step = conv->window.out_channels;
    dots.low = conv->low;
    dots.high = conv->high;
    if (conv->column)
        run_on_strips(conv, job, &dots);
    else
        run_in_place(conv, job, &dots);
    return DLQ_OK;
}
