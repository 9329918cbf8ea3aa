#include "dlq_fixed.h"
#include "dlq_q16.h"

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
