/* 3x3 convolutions by Winograd's method F(2, 3) down the columns: two rows of outputs from four
 * products each way, in place of six. The sums are exactly those of the plain method. */
#include "dlq_conv.h"

void dlq_combine_rows_xtensa(const dlq_word *const *rows, int32_t count, dlq_word *to,
                             int32_t plane);

int dlq_dots_two_rows_c(const dlq_dots *d)
{
    dlq_extremes seen = {0, 0};
    for (int32_t p = 0; p < d->pixel_count; p++) {
        const int16_t *w = d->weights;
        for (int32_t c = 0, at = p * d->output_step; c < d->channel_count; c++, at++) {
            const int16_t *x = d->input + p * d->input_step;
            uint32_t sums[4] = {d->channels[c].bias_low, 0, 0, 0};
            for (int k = 0; k < 4; k++, x += d->plane_step, w += d->length) {
                DLQ_UNROLL
                for (int32_t i = 0; i < d->length; i++) sums[k] += (uint32_t)(x[i] * w[i]);
            }
            const int32_t upper = (int32_t)(sums[0] + sums[1] + sums[2]) >> d->channels[c].shift;
            const int32_t lower = (int32_t)(sums[0] - sums[1] + sums[3]) >> d->channels[c].shift;
            d->output[at] = dlq_clamp_watching(upper, d->low, d->high, &seen);
            d->second_output[at] = dlq_clamp_watching(lower, d->low, d->high, &seen);
        }
    }
    return dlq_reached(seen, d->watch);
}

/* No input is below 0, so two share a word without a carry between them. Rows 0 to 3 become the
 * planes 1 + 2 - 32768, 2 - 1, 0 - 2 and 3 - 1. */
static inline void combine_rows(const dlq_word *const *rows, int32_t count, dlq_word *to,
                                int32_t plane)
{
    const dlq_word *r0 = rows[0], *r1 = rows[1], *r2 = rows[2], *r3 = rows[3];
    const uint32_t signs = 0x80008000;
    for (; count > 0; count--, to++) {
        const uint32_t d1 = *r1++, d2 = *r2++, d0 = *r0++, d3 = *r3++;
        dlq_word *at = to;
        *at = (d1 + d2) ^ signs;
        *(at += plane) = ((d2 | signs) - d1) ^ signs;
        *(at += plane) = ((d0 | signs) - d2) ^ signs;
        *(at + plane) = ((d3 | signs) - d1) ^ signs;
    }
}

/* Columns `left` to `right` of the padded input. A missing row reads the zeros after the planes. */
static void DLQ_HOT(dlq_fill_four_planes)(const dlq_conv_q16_params *conv, const dlq_job *job,
                                          int32_t top, int32_t row_count, int32_t left,
                                          int32_t right)
{
    const dlq_window *w = &conv->window;
    const int32_t words = w->channels / 2, plane = conv->column / 2;
    dlq_word *to = job->scratch;
    const dlq_word *const zeros = to + 4 * plane, *rows[4];
    for (int32_t count; left < right; left += count, to += count * words) {
        const int is_inside = left >= 0 && left < w->width;
        count = dlq_min(right, left < 0 ? 0 : is_inside ? w->width : right) - left;
        for (int32_t i = 0; i < 4; i++)
            rows[i] = is_inside && i < row_count && (uint32_t)(top + i) < (uint32_t)w->height
                          ? (const dlq_word *)dlq_row(&job->in[0], top + i) + left * words
                          : zeros;
        DLQ_MAC16_OR(dlq_combine_rows_xtensa, combine_rows)(rows, count * words, to, plane);
    }
}

/* The assembly does not clamp, so C writes the channels that saturated again. A row that is not
 * wanted may have saturated alone. */
static DLQ_COLD int reclamp(dlq_dots_loop *loop, dlq_dots one, int is_pair)
{
    dlq_extremes seen = {0, 0};
    const int32_t count = one.channel_count;
    one.channel_count = 1;
    for (int32_t c = 0; c < count; c++) {
        if (loop(&one)) dlq_dots_two_rows_c(&one);
        for (int32_t at = 0; at < one.pixel_count * one.output_step; at += one.output_step)
            dlq_see(&seen, one.output[at]), dlq_see(&seen, is_pair ? one.second_output[at] : 0);
        one.weights += 4 * one.length, one.channels++, one.output++, one.second_output++;
    }
    return dlq_reached(seen, one.watch);
}

dlq_status DLQ_HOT(dlq_winograd_q16)(const void *params, const dlq_job *job)
{
    const dlq_winograd_q16_params *layer = params;
    const dlq_conv_q16_params *conv = &layer->conv;
    const dlq_window *w = &conv->window;
    int16_t *const zeros = (int16_t *)job->scratch + 4 * conv->column;
    memset(zeros, 0, sizeof *zeros * (size_t)conv->column);
    dlq_dots dots;
    dots.input = job->scratch, dots.input_step = w->channels, dots.plane_step = conv->column;
    dots.weights = DLQ_TABLE(int16_t, job, conv->weights) + job->c.begin * conv->filter_step;
    dots.channels = DLQ_TABLE(dlq_channel, job, conv->channels) + job->c.begin;
    dots.length = conv->length, dots.channel_count = job->c.end - job->c.begin;
    dots.output_step = w->out_channels;
    dots.low = conv->low, dots.high = conv->high, dots.watch = job->watch;
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y += 2) {
        const int is_pair = y + 1 < job->y.end;
        for (int32_t x = job->x.begin; x < job->x.end; x += dots.pixel_count) {
            const int32_t at = x * w->out_channels + job->c.begin, left = x - w->pad_x;
            dots.pixel_count = dlq_min(conv->strip_pixels, job->x.end - x);
            dlq_fill_four_planes(conv, job, y - w->pad_y, 3 + is_pair, left,
                                 left + dots.pixel_count + 2);
            dots.output = (int16_t *)dlq_row(&job->out, y) + at;
            dots.second_output =
                is_pair ? (int16_t *)dlq_row(&job->out, y + 1) + at : zeros + conv->column;
            if (DLQ_UNLIKELY(dlq_loop_of(conv, job)(&dots)))
                has_reached |= reclamp(dlq_loop_of(conv, job), dots, is_pair);
        }
    }
    return dlq_status_of(has_reached);
}
