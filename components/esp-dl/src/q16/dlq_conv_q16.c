/* Convolutions and dense layers, as dot products. */
#include "../runtime/dlq_window.h"
#include "dlq_conv.h"

static inline int run_loop(const dlq_conv_q16_params *conv, const dlq_job *job, dlq_dots *dots,
                           int32_t y, int32_t x, int32_t c)
{
    dots->output = (int16_t *)dlq_row(&job->out, y) + x * dots->output_step + c;
    return dlq_run_staged(conv, job, dots, y, x, c);
}

static inline void select_channels(dlq_dots *dots, const dlq_conv_q16_params *conv,
                                   const dlq_job *job, int32_t begin, int32_t end,
                                   int may_be_widened)
{
    dots->weights = DLQ_LIKELY(!may_be_widened || conv->weights)
                        ? DLQ_TABLE(int16_t, job, conv->weights) + begin * conv->filter_step
                        : (const int16_t *)job->scratch + conv->widened_at +
                              (begin - job->c.begin) * conv->filter_step;
    dots->channels =
        DLQ_LIKELY(conv->channels) ? DLQ_TABLE(dlq_channel, job, conv->channels) + begin : NULL;
    dots->channel_count = end - begin;
}

static inline void describe(dlq_dots *dots, const dlq_conv_q16_params *conv, const dlq_job *job)
{
    dots->length = conv->length, dots->plane_step = 0;
    dots->output_step = conv->window.out_channels;
    dots->low = conv->low, dots->high = conv->high, dots->watch = job->watch;
}

dlq_status DLQ_HOT(dlq_pointwise_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_q16_params *conv = params;
    dlq_dots dots;
    describe(&dots, conv, job);
    int32_t x = job->x.begin, columns = job->x.end - x, rows = 1;
    if (columns == conv->window.out_width && (uint32_t)job->y.end <= job->in[0].count &&
        (uint32_t)job->y.end <= job->out.count &&
        (DLQ_LIKELY(!conv->shortcut_channels) || (uint32_t)job->y.end <= job->in[1].count))
        rows = job->y.end - job->y.begin; /* they lie back to back: one run of pixels */

    select_channels(&dots, conv, job, job->c.begin, job->c.end, 1);
    dots.input_step = conv->window.channels;
    dots.pixel_count = rows * columns;
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y += rows) {
        dots.input = (const int16_t *)dlq_row(&job->in[0], y) + x * dots.input_step;
        has_reached |= run_loop(conv, job, &dots, y, x, job->c.begin);
    }
    return dlq_status_of(has_reached);
}

dlq_status DLQ_HOT(dlq_conv_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_q16_params *conv = params;
    if (!conv->column) return dlq_pointwise_q16(params, job);
    dlq_dots dots;
    describe(&dots, conv, job);
    int32_t outputs = conv->window.out_channels / conv->groups;
    dots.input = job->scratch;
    dots.input_step = conv->advance * conv->column;
    int has_reached = 0;
    for (int32_t c = job->c.begin; c < job->c.end; c += dots.channel_count) {
        int32_t group = c / outputs;
        select_channels(&dots, conv, job, c, dlq_min(job->c.end, (group + 1) * outputs), 1);
        for (int32_t y = job->y.begin; y < job->y.end; y++) {
            for (int32_t x = job->x.begin; x < job->x.end; x += conv->strip_pixels) {
                dots.pixel_count = dlq_min(conv->strip_pixels, job->x.end - x);
                dlq_build_strip(conv, job, y, x, dots.pixel_count, group);
                has_reached |= run_loop(conv, job, &dots, y, x, c);
            }
        }
    }
    return dlq_status_of(has_reached);
}

/* For one column of outputs from row `y` on: the piece of each input row that its windows cover. */
static inline void gather_rows(const dlq_conv_q16_params *conv, const dlq_job *job, int32_t y,
                               int32_t x, int32_t pixels)
{
    const dlq_window *w = &conv->window;
    const dlq_span columns = dlq_columns_inside(w, x);
    const int32_t count = (pixels - 1) * w->stride_y + w->kernel_y;
    const dlq_span rows = dlq_span_inside(y * w->stride_y - w->pad_y, count, 1, w->height);
    const dlq_rows *in = &job->in[0];
    dlq_runs runs = {0, (columns.end - columns.begin) * w->channels, conv->column,
                     w->width * w->channels};
    if (rows.end - rows.begin < count || columns.end - columns.begin < w->kernel_x)
        memset(job->scratch, 0, sizeof(int16_t) * (size_t)(count * conv->column));
    for (int32_t row = rows.begin; row < rows.end && runs.length; row += runs.count) {
        const int32_t source = rows.origin + row;
        runs.count = dlq_min(rows.end - row, dlq_rows_until_wrap(in, source));
        dlq_copy_runs((int16_t *)job->scratch + row * conv->column + columns.begin * w->channels,
                      (const int16_t *)dlq_row(in, source) +
                          (columns.origin + columns.begin) * w->channels,
                      &runs);
    }
}

dlq_status DLQ_HOT(dlq_conv_downwards_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_q16_params *conv = params;
    dlq_dots dots;
    describe(&dots, conv, job);
    select_channels(&dots, conv, job, job->c.begin, job->c.end, 0);
    dots.input = job->scratch, dots.input_step = conv->advance * conv->column;
    dots.output_step *= conv->window.out_width;
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y += dots.pixel_count) {
        dots.pixel_count =
            dlq_min(dlq_min(conv->strip_pixels, job->y.end - y), dlq_rows_until_wrap(&job->out, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            gather_rows(conv, job, y, x, dots.pixel_count);
            dots.output =
                (int16_t *)dlq_row(&job->out, y) + x * conv->window.out_channels + job->c.begin;
            has_reached |= dlq_run_staged(conv, job, &dots, y, x, job->c.begin);
        }
    }
    return dlq_status_of(has_reached);
}

dlq_status DLQ_HOT(dlq_dense_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_q16_params *conv = params;
    dlq_dots dots;
    dots.input = (const int16_t *)(void *)job->in[0].data;
    dots.length = conv->length, dots.pixel_count = 1;
    dots.input_step = dots.plane_step = 0, dots.output_step = DLQ_PIE_OR(DLQ_LANES, 1);
    dots.low = conv->low, dots.high = conv->high, dots.watch = job->watch;
    DLQ_IN_ORDER(dots);
    dots.output = (int16_t *)(void *)job->out.data + job->c.begin;
    select_channels(&dots, conv, job, job->c.begin, job->c.end, 0);
    return dlq_status_of(dlq_run_dots(dlq_loop_of(conv, job), &dots));
}

dlq_status DLQ_HOT_ON_VECTORS(dlq_conv_rows_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_q16_params *conv = params;
    const dlq_window *w = &conv->window;
    int16_t *rows = job->scratch;
    int32_t row_size = w->width * w->channels, before = conv->advance;
    dlq_dots dots;
    select_channels(&dots, conv, job, job->c.begin, job->c.end, 0);
    dots.input = rows + before + (job->x.begin * w->stride_x - w->pad_x) * w->channels;
    dots.input_step = w->stride_x * w->channels, dots.pixel_count = job->x.end - job->x.begin;
    describe(&dots, conv, job);
    dots.run_length = w->kernel_x * w->channels, dots.plane_step = conv->column;
    for (int16_t *row = rows; row < rows + w->kernel_y * conv->column; row += conv->column) {
        memset(row, 0, sizeof *row * (size_t)before);
        memset(row + before + row_size, 0,
               sizeof *row * (size_t)(conv->column - before - row_size));
    }

    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t ky = 0; ky < w->kernel_y; ky++) {
            int32_t source = y * w->stride_y - w->pad_y + ky * w->dilation_y;
            int16_t *to = rows + ky * conv->column + before;
            if ((uint32_t)source < (uint32_t)w->height)
                dlq_copy(to, dlq_row(&job->in[0], source), row_size);
            else
                memset(to, 0, sizeof *to * (size_t)row_size);
        }
        has_reached |= run_loop(conv, job, &dots, y, job->x.begin, job->c.begin);
    }
    return dlq_status_of(has_reached);
}
