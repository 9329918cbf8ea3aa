#include "dlq_sliding.h"

#include "../q16/dlq_fixed.h"
#include "dlq_matrix_memory.h"

static int32_t plan_axis(int32_t size, int32_t taps, int32_t stride, int padding, int32_t *before)
{
    *before = 0;
    if (padding == PADDING_VALID) return size < taps ? 0 : (size - taps) / stride + 1;
    int32_t outputs = (size - 1) / stride + 1;
    int32_t zeros = dlq_max((outputs - 1) * stride + taps - size, 0);
    *before = (zeros + (padding == PADDING_SAME_MXNET)) / 2;
    return outputs;
}

int32_t dlq_plan_window(dlq_window *window, const dlq_view *in, int width, int height,
                        dlq_slide slide)
{
    if (slide.x < 1 || slide.y < 1) return dlq_refuse("a stride is below 1");
    if (dlq_min(width, height) < 1 || dlq_max(width, height) > DLQ_MOST_ITEMS)
        return dlq_refuse("a window's width or height is outside 1..2^26");
    if (slide.padding < PADDING_VALID || slide.padding > PADDING_SAME_MXNET)
        return dlq_refuse("the padding type is unknown");
    /* A stride past the input's end gives one output, however long it is. */
    *window = (dlq_window){.height = in->h,
                           .width = in->w,
                           .channels = in->c,
                           .kernel_y = height,
                           .kernel_x = width,
                           .stride_y = dlq_min(slide.y, in->h),
                           .stride_x = dlq_min(slide.x, in->w),
                           .dilation_y = 1,
                           .dilation_x = 1};
    window->out_width = plan_axis(in->w, width, window->stride_x, slide.padding, &window->pad_x);
    int32_t rows = plan_axis(in->h, height, window->stride_y, slide.padding, &window->pad_y);
    return rows && window->out_width ? rows : dlq_refuse("the window is larger than the input");
}

bool dlq_open_feed(dlq_feed *feed, const dlq_view *in, const dlq_window *window, dlq_item_type type,
                   bool needs_words)
{
    *feed = (dlq_feed){in, dlq_rows_of(in), NULL, type, window->channels, 0};
    if (in->type == type && in->c == window->channels && !(needs_words && (uintptr_t)in->item % 4))
        return true;
    int32_t rows = dlq_min(window->kernel_y, in->h),
            row_bytes = in->w * window->channels * (int32_t)type;
    feed->ring = dlq_scratch(rows, row_bytes);
    feed->rows = (dlq_rows){feed->ring, (uint32_t)row_bytes, (uint32_t)rows};
    return feed->ring;
}

static void load_row(const dlq_feed *feed, int32_t y)
{
    const dlq_view *in = feed->in;
    const dlq_runs runs = {in->w, in->c, feed->channels, in->c};
    const void *from = dlq_item_at(in, y * in->w * in->c);
    const uint8_t *bytes = from;
    void *to = dlq_row(&feed->rows, y);
    if (in->type == DLQ_Q16) {
        dlq_copy_runs(to, from, &runs);
    } else if (feed->type == DLQ_F32) {
        for (int32_t i = 0; i < runs.count * runs.length; i++) ((float *)to)[i] = bytes[i];
    } else {
        for (int32_t c = 0; c < runs.length; c++)
            for (int32_t x = 0; x < runs.count; x++)
                ((int16_t *)to)[x * runs.to_step + c] = bytes[x * runs.from_step + c];
    }
}

void dlq_feed_row(dlq_feed *feed, const dlq_window *window, int32_t y)
{
    if (!feed->ring) return;
    int32_t top = y * window->stride_y - window->pad_y;
    int32_t end = dlq_min(top + window->kernel_y, window->height);
    for (int32_t row = dlq_max(top, y ? feed->next_row : 0); row < end; row++) load_row(feed, row);
    feed->next_row = end;
}

void dlq_run_fed(dlq_kernel *kernel, const void *params, dlq_job *job, dlq_feed *feed,
                 const dlq_window *window, int32_t height)
{
    int32_t step = feed->ring ? 1 : height;
    job->in[0] = feed->rows;
    job->x = (dlq_range){0, window->out_width};
    for (int32_t y = 0; y < height; y += step) {
        dlq_feed_row(feed, window, y);
        job->y = (dlq_range){y, y + step};
        kernel(params, job);
    }
}
