/* Elementwise float operations. */
#include <string.h>

#include "dlq_matrix_memory.h"
#include "dlq_real.h"

/* `b` holds `channels` items, which repeat along `a`. */
static void combine(dlq_binary_kind kind, const dlq_view *out, const void *a, const void *b,
                    int32_t channels)
{
    const dlq_binary_real_params params = {kind,     {0, channels, 1}, {0, 0, 1},
                                           channels, -INFINITY,        INFINITY};
    const dlq_job job = dlq_flat_job(out, a, b, channels);
    dlq_binary_real(&params, &job);
}

void dlq_add_real_views(const dlq_view *out, const dlq_view *a, const dlq_view *b)
{
    combine(DLQ_ADD, out, a->item, b->item, out->count);
}

static bool view_pair(dlq_view *x, dlq_view *y, const dl_matrix3d_t *a, const dl_matrix3d_t *b)
{
    return dlq_view_of(x, a, DLQ_F32) && dlq_view_of(y, b, DLQ_F32) && dlq_check_same_shape(x, y);
}

static bool view_with_channels(dlq_view *all, dlq_view *each, const dl_matrix3d_t *m,
                               const dl_matrix3d_t *per_channel)
{
    return dlq_view_of(all, m, DLQ_F32) && dlq_view_channels(each, per_channel, DLQ_F32, all->c);
}

dl_matrix3d_t *dl_matrix3d_add(const dl_matrix3d_t *a, const dl_matrix3d_t *b)
{
    dlq_view x, y;
    if (!view_pair(&x, &y, a, b)) return NULL;
    dlq_view sum = x;
    dl_matrix3d_t *out = dlq_new_matrix(&sum);
    if (out) dlq_add_real_views(&sum, &x, &y);
    return out;
}

void dl_matrix3d_multiply(dl_matrix3d_t *out, const dl_matrix3d_t *a, const dl_matrix3d_t *b)
{
    dlq_view x, y, product;
    if (view_pair(&x, &y, a, b) && view_pair(&product, &x, out, a))
        combine(DLQ_MUL, &product, x.item, y.item, product.count);
}

void dl_matrix3d_init_bias(dl_matrix3d_t *out, const dl_matrix3d_t *bias)
{
    dlq_view all, each;
    if (!view_with_channels(&all, &each, out, bias)) return;
    for (int32_t at = 0; at < all.count; at += all.c)
        memmove(out->item + at, each.item, sizeof(float) * (size_t)all.c);
}

static void apply_lines(const dlq_view *m, const dlq_real_lines *lines)
{
    const dlq_job job = dlq_flat_job(m, m->item, NULL, lines->channels);
    dlq_run_real_lines(lines, &job);
}

void dl_matrix3d_batch_normalize(dl_matrix3d_t *m, const dl_matrix3d_t *scale,
                                 const dl_matrix3d_t *offset)
{
    dlq_view all, scales, offsets;
    if (view_with_channels(&all, &scales, m, scale) &&
        dlq_view_channels(&offsets, offset, DLQ_F32, all.c))
        apply_lines(&all, &(dlq_real_lines){scales.item, scales.item, offsets.item, all.c,
                                            -INFINITY, INFINITY});
}

static void rectify(dl_matrix3d_t *m, float slope, float low, float high)
{
    const float one = 1.0f, zero = 0.0f;
    dlq_view all;
    if (dlq_view_of(&all, m, DLQ_F32) &&
        dlq_require(isfinite(slope) && !isnan(high), "a slope or a clip is not a number"))
        apply_lines(&all, &(dlq_real_lines){&one, &slope, &zero, 1, low, high});
}

void dl_matrix3d_relu(dl_matrix3d_t *m) { rectify(m, 1.0f, 0.0f, INFINITY); }

void dl_matrix3d_relu_clip(dl_matrix3d_t *m, fptp_t clip)
{
    rectify(m, 1.0f, 0.0f, clip < 0.0f ? 0.0f : clip);
}

void dl_matrix3d_leaky_relu(dl_matrix3d_t *m, fptp_t slope)
{
    rectify(m, slope, -INFINITY, INFINITY);
}

void dl_matrix3d_p_relu(dl_matrix3d_t *m, const dl_matrix3d_t *alpha)
{
    dlq_view all, slopes;
    if (view_with_channels(&all, &slopes, m, alpha))
        combine(DLQ_PRELU, &all, all.item, slopes.item, all.c);
}

void dl_matrix3d_softmax(dl_matrix3d_t *m)
{
    dlq_view all;
    if (!dlq_view_of(&all, m, DLQ_F32)) return;
    const dlq_job job = dlq_flat_job(&all, all.item, NULL, all.c);
    dlq_softmax_real(&(dlq_softmax_real_params){all.c, 0}, &job);
}
