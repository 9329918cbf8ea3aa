/* The public float layers. */
#include "dlq_matrix_memory.h"
#include "dlq_recipe.h"

#define RECIPE(flags, slide, bias_or_null)                                                         \
    &(dlq_recipe){DLQ_F32, flags, slide, {filter}, .bias = bias_or_null}
#define STILL {1, 1, PADDING_VALID}
#define STRIDED {stride_x, stride_y, PADDING_VALID}
#define PADDED {stride_x, stride_y, padding}

static void add_into(dl_matrix3d_t *out, const dl_matrix3d_t *in, const dlq_recipe *recipe)
{
    dlq_view total, part;
    if (!dlq_view_of(&total, out, DLQ_F32)) return;
    part = total;
    dl_matrix3d_t *result = dlq_new_matrix(&part);
    if (result && dlq_run_recipe_into(result, in, recipe))
        dlq_add_real_views(&total, &total, &part);
    dl_matrix3d_free(result);
}

void dl_matrix3dff_conv_1x1(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                            const dl_matrix3d_t *filter)
{
    dlq_run_recipe_into(out, in, RECIPE(DLQ_1X1, STILL, NULL));
}

void dl_matrix3duf_conv_1x1(dl_matrix3d_t *out, const dl_matrix3du_t *in,
                            const dl_matrix3d_t *filter)
{
    dlq_run_recipe_into(out, in, RECIPE(DLQ_U8_INPUT | DLQ_1X1, STILL, NULL));
}

void dl_matrix3dff_conv_1x1_with_bias(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                                      const dl_matrix3d_t *filter, const dl_matrix3d_t *bias)
{
    dlq_run_recipe_into(out, in, RECIPE(DLQ_1X1 | DLQ_WITH_BIAS, STILL, bias));
}

void dl_matrix3duf_conv_1x1_with_bias(dl_matrix3d_t *out, const dl_matrix3du_t *in,
                                      const dl_matrix3d_t *filter, const dl_matrix3d_t *bias)
{
    dlq_run_recipe_into(out, in, RECIPE(DLQ_U8_INPUT | DLQ_1X1 | DLQ_WITH_BIAS, STILL, bias));
}

dl_matrix3d_t *dl_matrix3dff_conv_3x3(const dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                      const dl_matrix3d_t *bias, int stride_x, int stride_y,
                                      dl_padding_type padding)
{
    return dlq_run_recipe(in, RECIPE(DLQ_3X3, PADDED, bias));
}

dl_matrix3d_t *dl_matrix3dff_conv_common(const dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                         const dl_matrix3d_t *bias, int stride_x, int stride_y,
                                         dl_padding_type padding)
{
    return dlq_run_recipe(in, RECIPE(0, PADDED, bias));
}

dl_matrix3d_t *dl_matrix3duf_conv_common(const dl_matrix3du_t *in, const dl_matrix3d_t *filter,
                                         const dl_matrix3d_t *bias, int stride_x, int stride_y,
                                         dl_padding_type padding)
{
    return dlq_run_recipe(in, RECIPE(DLQ_U8_INPUT, PADDED, bias));
}

dl_matrix3d_t *dl_matrix3d_conv(dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                const dl_matrix3d_t *bias, int stride_x, int stride_y, int padding,
                                int mode)
{
    (void)mode;
    return dlq_run_recipe_freeing(in, RECIPE(0, PADDED, bias));
}

dl_matrix3d_t *dl_matrix3dff_depthwise_conv_3x3(dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                                int stride_x, int stride_y, int padding)
{
    return dlq_run_recipe_freeing(in, RECIPE(DLQ_DEPTHWISE | DLQ_3X3, PADDED, NULL));
}

dl_matrix3d_t *dl_matrix3duf_depthwise_conv_3x3(dl_matrix3du_t *in, const dl_matrix3d_t *filter,
                                                int stride_x, int stride_y, int padding)
{
    return dlq_run_recipe_freeing(in, RECIPE(DLQ_U8_INPUT | DLQ_DEPTHWISE | DLQ_3X3, PADDED, NULL));
}

dl_matrix3d_t *dl_matrix3dff_depthwise_conv_common(const dl_matrix3d_t *in,
                                                   const dl_matrix3d_t *filter, int stride_x,
                                                   int stride_y, dl_padding_type padding)
{
    return dlq_run_recipe(in, RECIPE(DLQ_DEPTHWISE, PADDED, NULL));
}

void dl_matrix3dff_conv_3x3_op(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                               const dl_matrix3d_t *filter, int stride_x, int stride_y)
{
    add_into(out, in, RECIPE(DLQ_3X3, STRIDED, NULL));
}

void dl_matrix3dff_depthwise_conv_3x3_op(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                                         const dl_matrix3d_t *filter, int stride_x, int stride_y)
{
    add_into(out, in, RECIPE(DLQ_DEPTHWISE | DLQ_3X3, STRIDED, NULL));
}

void dl_matrix3dff_dot_product(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                               const dl_matrix3d_t *filter)
{
    dl_matrix3dff_fc(out, in, filter);
}

void dl_matrix3dff_fc(dl_matrix3d_t *out, const dl_matrix3d_t *in, const dl_matrix3d_t *filter)
{
    add_into(out, in, RECIPE(DLQ_DENSE, STILL, NULL));
}

void dl_matrix3dff_fc_with_bias(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                                const dl_matrix3d_t *filter, const dl_matrix3d_t *bias)
{
    dlq_run_recipe_into(out, in, RECIPE(DLQ_DENSE | DLQ_WITH_BIAS, STILL, bias));
}
