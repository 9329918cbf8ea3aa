/* The public int16 layers. */
#include "dlq_recipe.h"

/* Both take the other fields from the parameters of the function that they stand in. */
#define FLAT(flags, bias, alpha)                                                                   \
    &(dlq_recipe){DLQ_Q16,                                                                         \
                  (flags) | dlq_mode_flag(mode),                                                   \
                  {1, 1, PADDING_VALID},                                                           \
                  {filter},                                                                        \
                  0,                                                                               \
                  bias,                                                                            \
                  alpha,                                                                           \
                  0}
#define SLIDING(flags, bias, alpha)                                                                \
    &(dlq_recipe){DLQ_Q16, flags, {stride_x, stride_y, padding}, {filter}, 0, bias, alpha, exponent}

enum {
    BIAS_RELU = DLQ_WITH_BIAS | DLQ_WITH_RELU,
    BIAS_PRELU = DLQ_WITH_BIAS | DLQ_WITH_PRELU,
    DEPTHWISE_3X3 = DLQ_DEPTHWISE | DLQ_3X3
};

void dl_matrix3dqq_conv_1x1(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                            const dl_matrix3dq_t *filter, dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_1X1, NULL, NULL));
}

void dl_matrix3duq_conv_1x1(dl_matrix3dq_t *out, const dl_matrix3du_t *in,
                            const dl_matrix3dq_t *filter, dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_U8_INPUT | DLQ_1X1, NULL, NULL));
}

void dl_matrix3dqq_conv_1x1_with_bias(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                      const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                      dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_1X1 | DLQ_WITH_BIAS, bias, NULL));
}

void dl_matrix3duq_conv_1x1_with_bias(dl_matrix3dq_t *out, const dl_matrix3du_t *in,
                                      const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                      dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_U8_INPUT | DLQ_1X1 | DLQ_WITH_BIAS, bias, NULL));
}

void dl_matrix3dqq_conv_1x1_with_bias_relu(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                           const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                           dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_1X1 | BIAS_RELU, bias, NULL));
}

void dl_matrix3dqq_conv_1x1_with_relu(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                      const dl_matrix3dq_t *filter, dl_conv_mode mode,
                                      const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_1X1 | DLQ_WITH_RELU, NULL, NULL));
}

void dl_matrix3dqq_conv_1x1_with_prelu(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                       const dl_matrix3dq_t *filter, const dl_matrix3dq_t *alpha,
                                       dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_1X1 | DLQ_WITH_PRELU, NULL, alpha));
}

dl_matrix3dq_t *dl_matrix3dqq_conv_3x3(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                       int stride_x, int stride_y, dl_padding_type padding,
                                       int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_3X3, NULL, NULL));
}

dl_matrix3dq_t *dl_matrix3dqq_conv_3x3_with_bias(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                                 const dl_matrix3dq_t *bias, int stride_x,
                                                 int stride_y, dl_padding_type padding,
                                                 int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_3X3 | DLQ_WITH_BIAS, bias, NULL));
}

dl_matrix3dq_t *dl_matrix3duq_conv_3x3_with_bias(dl_matrix3du_t *in, const dl_matrix3dq_t *filter,
                                                 const dl_matrix3dq_t *bias, int stride_x,
                                                 int stride_y, dl_padding_type padding,
                                                 int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_U8_INPUT | DLQ_3X3 | DLQ_WITH_BIAS, bias, NULL));
}

dl_matrix3dq_t *dl_matrix3dqq_conv_3x3_with_bias_relu(dl_matrix3dq_t *in,
                                                      const dl_matrix3dq_t *filter,
                                                      const dl_matrix3dq_t *bias, int stride_x,
                                                      int stride_y, dl_padding_type padding,
                                                      int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_3X3 | BIAS_RELU, bias, NULL));
}

dl_matrix3dq_t *dl_matrix3dqq_conv_3x3_with_bias_prelu(dl_matrix3dq_t *in,
                                                       const dl_matrix3dq_t *filter,
                                                       const dl_matrix3dq_t *bias,
                                                       const dl_matrix3dq_t *alpha, int stride_x,
                                                       int stride_y, dl_padding_type padding,
                                                       int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_3X3 | BIAS_PRELU, bias, alpha));
}

dl_matrix3dq_t *dl_matrix3duq_conv_3x3_with_bias_prelu(dl_matrix3du_t *in,
                                                       const dl_matrix3dq_t *filter,
                                                       const dl_matrix3dq_t *bias,
                                                       const dl_matrix3dq_t *alpha, int stride_x,
                                                       int stride_y, dl_padding_type padding,
                                                       int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_U8_INPUT | DLQ_3X3 | BIAS_PRELU, bias, alpha));
}

dl_matrix3dq_t *dl_matrix3dqq_conv_common(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                          const dl_matrix3dq_t *bias, int stride_x, int stride_y,
                                          dl_padding_type padding, int exponent, dl_conv_mode mode)
{
    return dlq_run_recipe_freeing(in, SLIDING(dlq_mode_flag(mode), bias, NULL));
}

dl_matrix3dq_t *dl_matrix3duq_conv_common(const dl_matrix3du_t *in, const dl_matrix3dq_t *filter,
                                          const dl_matrix3dq_t *bias, int stride_x, int stride_y,
                                          dl_padding_type padding, int exponent, dl_conv_mode mode)
{
    return dlq_run_recipe(in, SLIDING(DLQ_U8_INPUT | dlq_mode_flag(mode), bias, NULL));
}

dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                                 int stride_x, int stride_y,
                                                 dl_padding_type padding, int exponent,
                                                 const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DEPTHWISE_3X3, NULL, NULL));
}

dl_matrix3dq_t *dl_matrix3duq_depthwise_conv_3x3(dl_matrix3du_t *in, const dl_matrix3dq_t *filter,
                                                 int stride_x, int stride_y,
                                                 dl_padding_type padding, int exponent,
                                                 const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DLQ_U8_INPUT | DEPTHWISE_3X3, NULL, NULL));
}

dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3_with_bias(dl_matrix3dq_t *in,
                                                           const dl_matrix3dq_t *filter,
                                                           const dl_matrix3dq_t *bias, int stride_x,
                                                           int stride_y, dl_padding_type padding,
                                                           int exponent, int relu, const char *name)
{
    (void)name;
    unsigned flags = DEPTHWISE_3X3 | DLQ_WITH_BIAS | (relu ? DLQ_WITH_RELU : 0);
    return dlq_run_recipe_freeing(in, SLIDING(flags, bias, NULL));
}

dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3s1_with_bias(dl_matrix3dq_t *in,
                                                             const dl_matrix3dq_t *filter,
                                                             const dl_matrix3dq_t *bias,
                                                             dl_padding_type padding, int exponent,
                                                             int relu, const char *name)
{
    return dl_matrix3dqq_depthwise_conv_3x3_with_bias(in, filter, bias, 1, 1, padding, exponent,
                                                      relu, name);
}

dl_matrix3dq_t *
dl_matrix3dqq_depthwise_conv_3x3_with_prelu(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                            const dl_matrix3dq_t *alpha, int stride_x, int stride_y,
                                            dl_padding_type padding, int exponent, const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DEPTHWISE_3X3 | DLQ_WITH_PRELU, NULL, alpha));
}

dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3_with_bias_prelu(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
    const dl_matrix3dq_t *alpha, int stride_x, int stride_y, dl_padding_type padding, int exponent,
    const char *name)
{
    (void)name;
    return dlq_run_recipe_freeing(in, SLIDING(DEPTHWISE_3X3 | BIAS_PRELU, bias, alpha));
}

dl_matrix3dq_t *dl_matrix3dqq_global_depthwise_conv_with_bias(const dl_matrix3dq_t *in,
                                                              const dl_matrix3dq_t *filter,
                                                              const dl_matrix3dq_t *bias,
                                                              int exponent, const char *name)
{
    (void)name;
    const int stride_x = 1, stride_y = 1, padding = PADDING_VALID;
    return dlq_run_recipe(in, SLIDING(DLQ_DEPTHWISE | DLQ_GLOBAL | DLQ_WITH_BIAS, bias, NULL));
}

void dl_matrix3dqq_dot_product(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                               const dl_matrix3dq_t *filter, dl_conv_mode mode)
{
    dl_matrix3dqq_fc(out, in, filter, mode, NULL);
}

void dl_matrix3dqq_fc(dl_matrix3dq_t *out, const dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                      dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_DENSE, NULL, NULL));
}

void dl_matrix3dqq_fc_with_bias(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                dl_conv_mode mode, const char *name)
{
    (void)name;
    dlq_run_recipe_into(out, in, FLAT(DLQ_DENSE | DLQ_WITH_BIAS, bias, NULL));
}
