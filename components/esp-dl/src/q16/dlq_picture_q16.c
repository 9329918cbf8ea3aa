/* A 3x3 convolution with stride 2 on three channels, which is how most picture models begin. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

enum { STEP = 6, EDGE_ROW = 10 }; /* elements between windows, and in five words */

static inline int run_loop(dlq_picture_loop *loop, const dlq_picture_dots *dots)
{
    if (DLQ_LIKELY(!loop(dots))) return 0;
    return DLQ_MAC16_OR(dlq_picture_dots_c(dots), 1); /* the assembly left it unclamped */
}

/* The window of a row's last output, whose third column is padding. */
static inline void copy_edge(dlq_picture_dots *dots, int16_t *to, int32_t way)
{
    for (int ky = 0; ky < 3; ky++, to += EDGE_ROW) {
        const dlq_word *from = (const dlq_word *)(dots->rows[ky] - (way < 0) * 5);
        dlq_word a = from[0], b = from[1], c = from[2], *all = (dlq_word *)to;
        dlq_word *kept = all + (way < 0) * 2, *padding = all + (way > 0) * 3;
        kept[0] = a, kept[1] = b, kept[2] = c, padding[0] = padding[1] = 0;
        dots->rows[ky] = to + (way < 0) * (EDGE_ROW - 1);
    }
}

/* A row whose windows reach above or below the input. `zeros` stand in for what is missing. */
static int run_padded_row(const dlq_picture_q16_params *layer, dlq_picture_loop *loop,
                          dlq_picture_dots *dots, int16_t *zeros, int32_t count, int32_t way)
{
    const int16_t *const rows[3] = {dots->rows[0], dots->rows[1], dots->rows[2]};
    int32_t size = STEP * layer->padded_pixels + 4;
    memset(zeros, 0, sizeof *zeros * (size_t)size);
    dlq_picture_dots part = *dots;
    int has_reached = 0;
    for (int32_t done = 0; done < count; done += part.pixel_count) {
        part.pixel_count = dlq_min(layer->padded_pixels, count - done);
        part.output = dots->output + done * dots->output_step;
        for (int ky = 0; ky < 3; ky++)
            part.rows[ky] =
                rows[ky] ? rows[ky] + way * STEP * done : zeros + (way < 0) * (size - 1);
        has_reached |= run_loop(loop, &part);
    }
    return has_reached;
}

dlq_status dlq_picture_q16(const void *params, const dlq_job *job)
{
    const dlq_picture_q16_params *layer = params;
    const dlq_window *w = &layer->window;
    /* Padding on the left would put each window half a word off, unless it is read backwards. */
    const int32_t way = w->pad_x ? -1 : 1, start = w->pad_x ? job->x.end - 1 : job->x.begin;
    const int has_edge = w->pad_x ? job->x.begin == 0 : 2 * job->x.end == w->width;
    const int32_t count = job->x.end - job->x.begin - has_edge;
    const int32_t offset = STEP * start + 5 * w->pad_x;
    int16_t *edge = job->scratch, *zeros = edge + 3 * EDGE_ROW;
    dlq_picture_loop *const loop = DLQ_FUNCTION(dlq_picture_loop, job, layer->loop);
    dlq_picture_dots dots;
    dots.weights = DLQ_TABLE(int16_t, job, layer->weights) + job->c.begin * DLQ_PICTURE_LENGTH;
    dots.channels = DLQ_TABLE(dlq_channel, job, layer->channels) + job->c.begin;
    dots.channel_count = job->c.end - job->c.begin;
    dots.output_step = way * w->out_channels;
    dots.low = layer->low, dots.high = layer->high, dots.watch = job->watch;

    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int ky = 0; ky < 3; ky++) {
            int32_t source = y * w->stride_y - w->pad_y + ky * w->dilation_y;
            dots.rows[ky] = (uint32_t)source < (uint32_t)w->height
                                ? (const int16_t *)dlq_row(&job->in[0], source) + offset
                                : NULL;
        }
        dots.output = (int16_t *)dlq_row(&job->out, y) + start * w->out_channels + job->c.begin;
        dots.pixel_count = count;
        if (DLQ_LIKELY(dots.rows[0] && dots.rows[2] && count))
            has_reached |= run_loop(loop, &dots);
        else
            has_reached |= run_padded_row(layer, loop, &dots, zeros, count, way);
        if (!has_edge) continue;
        for (int ky = 0; ky < 3; ky++)
            dots.rows[ky] =
                dots.rows[ky] ? dots.rows[ky] + way * STEP * count : zeros + 5 * (way < 0);
        copy_edge(&dots, edge, way);
        dots.output += count * dots.output_step, dots.pixel_count = 1;
        has_reached |= run_loop(loop, &dots);
    }
    return dlq_status_of(has_reached);
}
