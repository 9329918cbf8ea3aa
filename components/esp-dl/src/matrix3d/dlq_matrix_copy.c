/* Slices, transposes, joins and padding. */
#include <string.h>

#include "../q16/dlq_fixed.h"
#include "dlq_matrix_memory.h"
#include "dlq_sliding.h"

/* `count` runs of `length` items, at the given steps. */
static void copy_runs(void *to, const void *from, dlq_runs runs, dlq_item_type type)
{
    int32_t size = (int32_t)type;
    for (int32_t run = 0; run < runs.count; run++)
        memmove((uint8_t *)to + run * runs.to_step * size,
                (const uint8_t *)from + run * runs.from_step * size, (size_t)(runs.length * size));
}

static void slice(void *out, const void *in, dlq_item_type type, int x, int y, int w, int h)
{
    dlq_view to, from;
    if (dlq_view_of(&to, out, type) && dlq_view_map(&from, in, type) &&
        dlq_require(x >= 0 && y >= 0 && w >= 0 && h >= 0 && w <= from.w - x && h <= from.h - y,
                    "the slice reaches outside the input") &&
        dlq_require(w * h * from.c <= to.count, "the output is smaller than the slice") && w && h)
        copy_runs(to.item, dlq_item_at(&from, (y * from.w + x) * from.c),
                  (dlq_runs){h, w * from.c, w * from.c, from.w * from.c}, type);
}

void dl_matrix3d_slice_copy(dl_matrix3d_t *out, const dl_matrix3d_t *in, int x, int y, int w, int h)
{
    slice(out, in, DLQ_F32, x, y, w, h);
}

void dl_matrix3du_slice_copy(dl_matrix3du_t *out, const dl_matrix3du_t *in, int x, int y, int w,
                             int h)
{
    slice(out, in, DLQ_U8, x, y, w, h);
}

void dl_matrix3dq_slice_copy(dl_matrix3dq_t *out, const dl_matrix3dq_t *in, int x, int y, int w,
                             int h)
{
    slice(out, in, DLQ_Q16, x, y, w, h);
}

static void to_planes(void *out, const void *in, dlq_item_type type)
{
    dlq_view to, from;
    if (!dlq_view_of(&to, out, type) || !dlq_view_map(&from, in, type) ||
        !dlq_require(from.count <= to.count, "the output is smaller than the input") ||
        !dlq_check_apart(&to, &from))
        return;
    int32_t pixels = from.w * from.h;
    for (int32_t c = 0; c < from.c; c++)
        dlq_copy_channel(dlq_item_at(&to, c * pixels), 1, dlq_item_at(&from, c), from.c, pixels,
                         type);
}

void dlq_copy_channel(void *to, int32_t to_step, const void *from, int32_t from_step, int32_t count,
                      dlq_item_type type)
{
    if (type == DLQ_Q16)
        dlq_copy_runs(to, from, &(dlq_runs){count, 1, to_step, from_step});
    else
        for (int32_t i = 0; i < count; i++)
            ((float *)to)[i * to_step] = ((const float *)from)[i * from_step];
}

void dl_matrix3d_sliced_transform_nchw(dl_matrix3d_t *out, const dl_matrix3d_t *in)
{
    to_planes(out, in, DLQ_F32);
}

void dl_matrix3dq_sliced_transform_nchw(dl_matrix3dq_t *out, const dl_matrix3dq_t *in)
{
    to_planes(out, in, DLQ_Q16);
}

static void *concat(dlq_item_type type, int count, const void *const *parts)
{
    dlq_view out, part;
    if (!dlq_view_of(&out, parts[0], type)) return NULL;
    for (int i = 1; i < count; i++) {
        if (!dlq_view_of(&part, parts[i], type) ||
            !dlq_require(part.w == out.w && part.h == out.h && part.n == out.n,
                         "matrices to join differ in width, height or n") ||
            !dlq_require(part.exponent == out.exponent, "matrices to join differ in exponent"))
            return NULL;
        out.c += part.c;
    }
    void *result = dlq_new_matrix(&out);
    for (int i = 0, first = 0; result && i < count; i++, first += part.c) {
        dlq_view_of(&part, parts[i], type);
        copy_runs(dlq_item_at(&out, first), part.item,
                  (dlq_runs){part.count / part.c, part.c, out.c, part.c}, type);
    }
    return result;
}

dl_matrix3d_t *dl_matrix3d_concat(const dl_matrix3d_t *a, const dl_matrix3d_t *b)
{
    return concat(DLQ_F32, 2, (const void *[]){a, b});
}

dl_matrix3d_t *dl_matrix3d_concat_4(const dl_matrix3d_t *a1, const dl_matrix3d_t *a2,
                                    const dl_matrix3d_t *a3, const dl_matrix3d_t *a4)
{
    return concat(DLQ_F32, 4, (const void *[]){a1, a2, a3, a4});
}

dl_matrix3d_t *dl_matrix3d_concat_8(const dl_matrix3d_t *a1, const dl_matrix3d_t *a2,
                                    const dl_matrix3d_t *a3, const dl_matrix3d_t *a4,
                                    const dl_matrix3d_t *a5, const dl_matrix3d_t *a6,
                                    const dl_matrix3d_t *a7, const dl_matrix3d_t *a8)
{
    return concat(DLQ_F32, 8, (const void *[]){a1, a2, a3, a4, a5, a6, a7, a8});
}

dl_matrix3dq_t *dl_matrix3dq_concat(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b)
{
    return concat(DLQ_Q16, 2, (const void *[]){a, b});
}

dl_matrix3dq_t *dl_matrix3dq_concat_4(const dl_matrix3dq_t *a1, const dl_matrix3dq_t *a2,
                                      const dl_matrix3dq_t *a3, const dl_matrix3dq_t *a4)
{
    return concat(DLQ_Q16, 4, (const void *[]){a1, a2, a3, a4});
}

dl_matrix3dq_t *dl_matrix3dq_concat_8(const dl_matrix3dq_t *a1, const dl_matrix3dq_t *a2,
                                      const dl_matrix3dq_t *a3, const dl_matrix3dq_t *a4,
                                      const dl_matrix3dq_t *a5, const dl_matrix3dq_t *a6,
                                      const dl_matrix3dq_t *a7, const dl_matrix3dq_t *a8)
{
    return concat(DLQ_Q16, 8, (const void *[]){a1, a2, a3, a4, a5, a6, a7, a8});
}

static void *pad(void *matrix, dlq_item_type type, int size, dlq_slide slide, int *out_h,
                 int *out_w)
{
    dlq_view in;
    dlq_window w;
    int32_t rows =
        dlq_view_map(&in, matrix, type) ? dlq_plan_window(&w, &in, size, size, slide) : 0;
    if (!rows || !dlq_require(out_h && out_w, "a result pointer is NULL")) return NULL;
    *out_h = rows, *out_w = w.out_width;
    if (slide.padding == PADDING_VALID) return matrix;
    dlq_view out = in;
    out.w = dlq_max((w.out_width - 1) * w.stride_x + size, in.w);
    out.h = dlq_max((rows - 1) * w.stride_y + size, in.h);
    void *result = dlq_new_matrix(&out);
    if (result)
        copy_runs(dlq_item_at(&out, (w.pad_y * out.w + w.pad_x) * in.c), in.item,
                  (dlq_runs){in.h, in.w * in.c, out.w * in.c, in.w * in.c}, type);
    return result;
}

dl_error_type dl_matrix3dqq_padding(dl_matrix3dq_t **padded, int *out_h, int *out_w,
                                    dl_matrix3dq_t *in, int stride_x, int stride_y, int window,
                                    dl_padding_type padding)
{
    const dlq_slide slide = {stride_x, stride_y, padding};
    void *result = pad(in, DLQ_Q16, window, slide, padded ? out_h : NULL, out_w);
    if (padded) *padded = result;
    return dlq_hand_over(result, in, DLQ_Q16, padding) ? DL_SUCCESS : DL_FAIL;
}

dl_error_type dl_matrix3duq_padding(dl_matrix3du_t **padded, int *out_h, int *out_w,
                                    dl_matrix3du_t *in, int stride_x, int stride_y, int window,
                                    dl_padding_type padding)
{
    const dlq_slide slide = {stride_x, stride_y, padding};
    void *result = pad(in, DLQ_U8, window, slide, padded ? out_h : NULL, out_w);
    if (padded) *padded = result;
    return dlq_hand_over(result, in, DLQ_U8, padding) ? DL_SUCCESS : DL_FAIL;
}
