/* Elementwise int16 operations, and conversion. */
#include <math.h>

#include "dlq_matrix_memory.h"
#include "dlq_output_stage.h"
#include "dlq_q16.h"

/* 2^exponent where that is a normal float, and otherwise 0. */
static float power_of_two(int32_t exponent)
{
    return exponent >= -126 && exponent <= 127 ? ldexpf(1.0f, exponent) : 0.0f;
}

/* `power` is power_of_two(exponent), which saves a library call for each item. */
static inline float scaled(float value, float power, int32_t exponent)
{
    return power != 0.0f ? value * power : ldexpf(value, exponent);
}

static inline int16_t nearest_even(float value)
{
    return value >= INT16_MAX ? INT16_MAX : value <= INT16_MIN ? INT16_MIN : (int16_t)lrintf(value);
}

dl_matrix3d_t *dl_matrix3d_from_matrixq(const dl_matrix3dq_t *m)
{
    dlq_view in;
    dl_matrix3d_t *out =
        dlq_view_of(&in, m, DLQ_Q16) ? dl_matrix3d_alloc(in.n, in.w, in.h, in.c) : NULL;
    if (!out) return NULL;
    float power = power_of_two(in.exponent);
    for (int32_t i = 0; i < in.count; i++) out->item[i] = scaled(m->item[i], power, in.exponent);
    return out;
}

dl_matrix3dq_t *dl_matrixq_from_matrix3d_qmf(const dl_matrix3d_t *m, int exponent)
{
    dlq_view in;
    if (!dlq_view_of(&in, m, DLQ_F32) || !dlq_check_exponent(exponent)) return NULL;
    for (int32_t i = 0; i < in.count; i++)
        if (!dlq_require(!isnan(m->item[i]), "a matrix to quantize holds NaN")) return NULL;
    dl_matrix3dq_t *out = dl_matrix3dq_alloc(in.n, in.w, in.h, in.c, exponent);
    float power = power_of_two(-exponent);
    for (int32_t i = 0; out && i < in.count; i++)
        out->item[i] = nearest_even(scaled(m->item[i], power, -exponent));
    return out;
}

dl_matrix3dq_t *dl_matrixq_from_matrix3d(const dl_matrix3d_t *m)
{
    dlq_view in;
    if (!dlq_view_of(&in, m, DLQ_F32)) return NULL;
    float peak = 0.0f;
    for (int32_t i = 0; i < in.count; i++)
        if (fabsf(m->item[i]) > peak) peak = fabsf(m->item[i]);
    if (!dlq_require(isfinite(peak), "no exponent can hold infinity")) return NULL;
    int bits;
    float steps = frexpf(peak, &bits) * 32768.0f;
    return dl_matrixq_from_matrix3d_qmf(m, peak == 0.0f ? 0 : bits - 15 + (steps > INT16_MAX));
}

void dl_matrix3dq_shift_exponent(dl_matrix3dq_t *out, const dl_matrix3dq_t *in, int exponent)
{
    dlq_view to, from;
    if (!dlq_view_of(&to, out, DLQ_Q16) || !dlq_view_of(&from, in, DLQ_Q16) ||
        !dlq_check_same_shape(&to, &from) || !dlq_check_exponent(exponent))
        return;
    for (int32_t i = 0; i < to.count; i++)
        out->item[i] = dlq_times_power(in->item[i], from.exponent - exponent);
    out->exponent = exponent;
}

qtp_t dl_matrix3dq_quant_range_exceeded_checking(int64_t value, const char *name)
{
    (void)name;
    return dlq_clamp_wide(value, INT16_MIN, INT16_MAX);
}

void dlq_add_q16_views(const dlq_view *out, const dlq_view *a, const dlq_view *b)
{
    int32_t a_exponent = a->exponent - out->exponent, b_exponent = b->exponent - out->exponent;
    int32_t unit = dlq_min(dlq_min(a_exponent, b_exponent), 0);
    if (unit >= -30 && dlq_max(a_exponent, b_exponent) - unit <= 14) { /* the kernel's limits */
        const dlq_binary_q16_params params = {
            {0, 0, 1}, {0, 0, 1}, out->count, 1 << (a_exponent - unit), 1 << (b_exponent - unit),
            -unit,     INT16_MIN, INT16_MAX};
        const dlq_job job = dlq_flat_job(out, a->item, b->item, out->count);
        dlq_add_q16(&params, &job);
        return;
    }
    const int16_t *x = a->item, *y = b->item;
    for (int32_t i = 0; i < out->count; i++)
        ((int16_t *)out->item)[i] = dlq_round_sum(x[i], a_exponent, y[i], b_exponent);
}

dl_matrix3dq_t *dl_matrix3dq_add(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b, int exponent)
{
    dlq_view x, y;
    if (!dlq_view_of(&x, a, DLQ_Q16) || !dlq_view_of(&y, b, DLQ_Q16) ||
        !dlq_check_same_shape(&x, &y) || !dlq_check_exponent(exponent))
        return NULL;
    dlq_view sum = x;
    sum.exponent = exponent;
    dl_matrix3dq_t *out = dlq_new_matrix(&sum);
    if (out) dlq_add_q16_views(&sum, &x, &y);
    return out;
}

void dl_matrix3dq_batch_normalize(dl_matrix3dq_t *m, const dl_matrix3dq_t *scale,
                                  const dl_matrix3dq_t *offset)
{
    enum { BATCH = 16 };
    dlq_view all, scales, offsets;
    if (!dlq_view_of(&all, m, DLQ_Q16) || !dlq_view_channels(&scales, scale, DLQ_Q16, all.c) ||
        !dlq_view_channels(&offsets, offset, DLQ_Q16, all.c))
        return;
    const dlq_output_stage stage = {
        offset->item, NULL,     scales.exponent, offsets.exponent - all.exponent, 0,
        -INT16_MAX,   INT16_MAX};
    int64_t products[BATCH];
    for (int16_t *pixel = m->item; pixel < m->item + all.count; pixel += all.c) {
        for (int32_t first = 0; first < all.c; first += BATCH) {
            int32_t count = dlq_min(BATCH, all.c - first);
            for (int32_t i = 0, c = first; i < count; i++, c++)
                products[i] = pixel[c] * scale->item[c];
            dlq_finish_sums(&stage, products, first, count, pixel);
        }
    }
}

void dl_matrix3dq_relu(dl_matrix3dq_t *m) { dl_matrix3dq_relu_clip(m, INFINITY); }

void dl_matrix3dq_relu_clip(dl_matrix3dq_t *m, fptp_t clip)
{
    dlq_view all;
    if (!dlq_view_of(&all, m, DLQ_Q16) || !dlq_require(!isnan(clip), "a clip is not a number"))
        return;
    int32_t high = dlq_max(nearest_even(ldexpf(clip, -all.exponent)), 0);
    int16_t *item = m->item;
    for (int32_t i = 0, count = all.count; i < count; i++) item[i] = dlq_clamp(item[i], 0, high);
}

void dl_matrix3dq_leaky_relu(dl_matrix3dq_t *m, fptp_t slope, fptp_t clip)
{
    dlq_view all;
    if (!dlq_view_of(&all, m, DLQ_Q16) ||
        !dlq_require(isfinite(slope) && !isnan(clip), "a slope or a clip is not a number"))
        return;
    int32_t high = clip > 0.0f ? nearest_even(ldexpf(clip, -all.exponent)) : INT16_MAX;
    int bits;
    int32_t mantissa = (int32_t)ldexpf(frexpf(slope, &bits), 24);
    /* Below 32 the slope's last 9 bits only carry into a product that then fits 32 bits. */
    int32_t upper = mantissa >> 9, lower = mantissa & 511;
    for (int32_t i = 0; i < all.count; i++) {
        int32_t value = m->item[i];
        if (value >= 0)
            m->item[i] = (int16_t)dlq_min(value, high);
        else if (bits <= 5)
            m->item[i] = dlq_times_power(value * upper + (value * lower >> 9), bits - 15);
        else
            m->item[i] = dlq_round_sum((int64_t)value * mantissa, bits - 24, 0, 0);
    }
}

void dl_matrix3dq_p_relu(dl_matrix3dq_t *m, const dl_matrix3dq_t *alpha)
{
    dlq_view all, slopes;
    if (!dlq_view_of(&all, m, DLQ_Q16) || !dlq_view_channels(&slopes, alpha, DLQ_Q16, all.c))
        return;
    for (int16_t *pixel = m->item; pixel < m->item + all.count; pixel += all.c)
        for (int32_t c = 0; c < all.c; c++)
            if (pixel[c] < 0)
                pixel[c] = dlq_times_power(pixel[c] * alpha->item[c], slopes.exponent);
}
