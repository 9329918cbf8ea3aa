/* Pooling. */
#include "../q16/dlq_fixed.h"
#include "../runtime/dlq_window.h"
#include "dlq_matrix_memory.h"
#include "dlq_q16.h"
#include "dlq_real.h"
#include "dlq_sliding.h"

/* Ties go upwards. */
static int16_t mean_q16(const int16_t *items, int32_t count, int32_t step)
{
    uint64_t lifted = (uint32_t)count / 2;
    for (int32_t i = 0; i < count; i++) lifted += (uint32_t)(items[i * step] + 32768);
    return (int16_t)((int32_t)(lifted / (uint32_t)count) - 32768);
}

static void *global_pool(const void *matrix, dlq_item_type type)
{
    dlq_view in;
    if (!dlq_view_map(&in, matrix, type)) return NULL;
    dlq_view out = in;
    out.w = out.h = 1;
    void *result = dlq_new_matrix(&out);
    int32_t pixels = in.w * in.h;
    if (result && type == DLQ_F32) {
        const dlq_job job = dlq_flat_job(&out, in.item, NULL, in.c);
        dlq_reduce_real(&(dlq_reduce_real_params){DLQ_SUM, pixels, in.c, 1.0f / (float)pixels},
                        &job);
    } else if (result) {
        for (int32_t c = 0; c < in.c; c++)
            ((int16_t *)out.item)[c] = mean_q16(dlq_item_at(&in, c), pixels, in.c);
    }
    return result;
}

dl_matrix3d_t *dl_matrix3d_global_pool(const dl_matrix3d_t *in) { return global_pool(in, DLQ_F32); }

dl_matrix3dq_t *dl_matrix3dq_global_pool(const dl_matrix3dq_t *in)
{
    return global_pool(in, DLQ_Q16);
}

/* The real rows under each output row, and then the real columns under each output column. */
static int32_t *count_taps(const dlq_window *window, int32_t rows)
{
    int32_t *counts = dlq_scratch(rows + window->out_width, sizeof *counts);
    for (int32_t i = 0; counts && i < rows + window->out_width; i++) {
        dlq_span span =
            i < rows ? dlq_rows_inside(window, i) : dlq_columns_inside(window, i - rows);
        counts[i] = span.end - span.begin;
    }
    return counts;
}

static void *pool(const void *matrix, dlq_item_type type, int width, int height, dlq_slide slide,
                  dl_pooling_type pooling)
{
    bool is_max = pooling == DL_POOLING_MAX;
    dlq_view in;
    dlq_window window;
    if (!dlq_view_map(&in, matrix, type) ||
        !dlq_require(is_max || pooling == DL_POOLING_AVG, "the pooling type is unknown"))
        return NULL;
    dlq_view out = in;
    if (!(out.h = dlq_plan_window(&window, &in, width, height, slide))) return NULL;
    out.w = window.out_width, window.out_channels = in.c;
    if (!dlq_require(
            is_max || type == DLQ_F32 || dlq_min(width, in.w) * dlq_min(height, in.h) <= INT16_MAX,
            "an int16 average has at most 32,767 pixels in its window; global_pool has no limit"))
        return NULL;

    int32_t *rows = is_max ? NULL : count_taps(&window, out.h);
    void *result = is_max || rows ? dlq_new_matrix(&out) : NULL;
    if (result) {
        const dlq_job job = {{0, out.h},        {0, out.w},        {0, 1},
                             dlq_rows_of(&out), .constants = rows, .in = {dlq_rows_of(&in)}};
        const int32_t columns = out.h * (int32_t)sizeof *rows;
        if (type == DLQ_F32)
            (is_max ? dlq_max_pool_real
                    : dlq_average_pool_real)(&(dlq_pool_real_params){window, 0, columns}, &job);
        else
            (is_max ? dlq_max_pool_q16
                    : dlq_average_pool_q16)(&(dlq_pool_q16_params){window, 0, columns}, &job);
    }
    dl_lib_free(rows);
    return result;
}

dl_matrix3d_t *dl_matrix3d_pooling(dl_matrix3d_t *in, int window_w, int window_h, int stride_x,
                                   int stride_y, dl_padding_type padding, dl_pooling_type pooling)
{
    const dlq_slide slide = {stride_x, stride_y, padding};
    return dlq_hand_over(pool(in, DLQ_F32, window_w, window_h, slide, pooling), in, DLQ_F32,
                         padding);
}

dl_matrix3dq_t *dl_matrix3dq_pooling(dl_matrix3dq_t *in, int window_w, int window_h, int stride_x,
                                     int stride_y, dl_padding_type padding, dl_pooling_type pooling)
{
    const dlq_slide slide = {stride_x, stride_y, padding};
    return dlq_hand_over(pool(in, DLQ_Q16, window_w, window_h, slide, pooling), in, DLQ_Q16,
                         padding);
}
