/* The part of a window that lies inside its input. */
#ifndef DLQ_WINDOW_H
#define DLQ_WINDOW_H

#include "dlq_model.h"

/* Taps `begin` to `end` are inside; tap k is at origin + k * dilation. */
typedef struct {
    int32_t origin, begin, end;
} dlq_span;

static inline dlq_span dlq_span_inside(int32_t origin, int32_t taps, int32_t dilation, int32_t size)
{
    dlq_span span = {origin, 0, taps};
    while (span.begin < span.end && origin + span.begin * dilation < 0) span.begin++;
    while (span.end > span.begin && origin + (span.end - 1) * dilation >= size) span.end--;
    return span;
}

static inline dlq_span dlq_rows_inside(const dlq_window *w, int32_t y)
{
    return dlq_span_inside(y * w->stride_y - w->pad_y, w->kernel_y, w->dilation_y, w->height);
}

static inline dlq_span dlq_columns_inside(const dlq_window *w, int32_t x)
{
    return dlq_span_inside(x * w->stride_x - w->pad_x, w->kernel_x, w->dilation_x, w->width);
}

/* The first output column whose window passes the input's right edge. */
static inline int32_t dlq_whole_columns_end(const dlq_window *w)
{
    int32_t last_start = w->width + w->pad_x - 1 - (w->kernel_x - 1) * w->dilation_x;
    return last_start < 0 ? 0 : last_start / w->stride_x + 1;
}

#endif
