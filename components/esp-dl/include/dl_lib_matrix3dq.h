/* int16 matrices for hand-written networks. dl_lib_matrix3d.h gives the layouts and ownership.
 *
 * An item means item * 2^exponent, and every operand may have its own exponent. A layer takes the
 * exact sum, adds the bias, applies the activation, rounds once (ties upwards) and saturates. Its
 * output has `exponent`, or the preset out->exponent. `name` has no effect. */
#ifndef DL_LIB_MATRIX3DQ_H
#define DL_LIB_MATRIX3DQ_H

#include "dl_lib_matrix3d.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DL_QTP_SHIFT 15
#define DL_QTP_RANGE 32767
#define DL_QTP_MAX 32767
#define DL_QTP_MIN (-32768)
#define DL_QTP_EXP_NA 255
#define DL_SHIFT_AUTO 32

typedef int16_t qtp_t;

typedef struct {
    int w, h, c, n;
    int stride; /* w * c; never read */
    int exponent;
    qtp_t *item;
} dl_matrix3dq_t;

typedef struct {
    int stride_x, stride_y;
    dl_padding_type padding;
    dl_conv_mode mode;
    int dilate_exponent, depthwise_exponent, compress_exponent; /* of the three stages */
} dl_matrix3dq_mobilenet_config_t;

/* Memory and conversion */

/* The items are aligned to 16 bytes. */
dl_matrix3dq_t *dl_matrix3dq_alloc(int n, int w, int h, int c, int exponent);
void dl_matrix3dq_free(dl_matrix3dq_t *m);
dl_matrix3d_t *dl_matrix3d_from_matrixq(const dl_matrix3dq_t *m);
/* Rounds to nearest, with ties to even, and saturates. NaN is an error. */
dl_matrix3dq_t *dl_matrixq_from_matrix3d_qmf(const dl_matrix3d_t *m, int exponent);
/* The same, at the smallest exponent that holds every item. */
dl_matrix3dq_t *dl_matrixq_from_matrix3d(const dl_matrix3d_t *m);
/* `out` may be `in`. */
void dl_matrix3dq_shift_exponent(dl_matrix3dq_t *out, const dl_matrix3dq_t *in, int exponent);
/* Saturates. */
qtp_t dl_matrix3dq_quant_range_exceeded_checking(int64_t value, const char *name);

/* Copies */

/* These two change only out's items, not its exponent. */
void dl_matrix3dq_slice_copy(dl_matrix3dq_t *out, const dl_matrix3dq_t *in, int x, int y, int w,
                             int h);
void dl_matrix3dq_sliced_transform_nchw(dl_matrix3dq_t *out, const dl_matrix3dq_t *in);
/* The exponents must be equal. */
dl_matrix3dq_t *dl_matrix3dq_concat(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b);
dl_matrix3dq_t *dl_matrix3dq_concat_4(const dl_matrix3dq_t *a1, const dl_matrix3dq_t *a2,
                                      const dl_matrix3dq_t *a3, const dl_matrix3dq_t *a4);
dl_matrix3dq_t *dl_matrix3dq_concat_8(const dl_matrix3dq_t *a1, const dl_matrix3dq_t *a2,
                                      const dl_matrix3dq_t *a3, const dl_matrix3dq_t *a4,
                                      const dl_matrix3dq_t *a5, const dl_matrix3dq_t *a6,
                                      const dl_matrix3dq_t *a7, const dl_matrix3dq_t *a8);
/* The padded input and the output size of a square window. PADDING_VALID yields `in` itself. */
dl_error_type dl_matrix3dqq_padding(dl_matrix3dq_t **padded, int *out_h, int *out_w,
                                    dl_matrix3dq_t *in, int stride_x, int stride_y, int window,
                                    dl_padding_type padding);
dl_error_type dl_matrix3duq_padding(dl_matrix3du_t **padded, int *out_h, int *out_w,
                                    dl_matrix3du_t *in, int stride_x, int stride_y, int window,
                                    dl_padding_type padding);

/* Elementwise. Those that take `m` work in place, and keep its exponent. */

dl_matrix3dq_t *dl_matrix3dq_add(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b, int exponent);
/* Saturates at -32767 and 32767. */
void dl_matrix3dq_batch_normalize(dl_matrix3dq_t *m, const dl_matrix3dq_t *scale,
                                  const dl_matrix3dq_t *offset);
void dl_matrix3dq_relu(dl_matrix3dq_t *m);
void dl_matrix3dq_relu_clip(dl_matrix3dq_t *m, fptp_t clip);
/* A positive `clip` caps the values that are not negative. */
void dl_matrix3dq_leaky_relu(dl_matrix3dq_t *m, fptp_t slope, fptp_t clip);
void dl_matrix3dq_p_relu(dl_matrix3dq_t *m, const dl_matrix3dq_t *alpha);

/* Pooling keeps the exponent. */

dl_matrix3dq_t *dl_matrix3dq_global_pool(const dl_matrix3dq_t *in);
dl_matrix3dq_t *dl_matrix3dq_pooling(dl_matrix3dq_t *in, int window_w, int window_h, int stride_x,
                                     int stride_y, dl_padding_type padding,
                                     dl_pooling_type pooling);

/* Convolution. In `uq` functions the input is 8-bit, with exponent 0. */

void dl_matrix3dqq_conv_1x1(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                            const dl_matrix3dq_t *filter, dl_conv_mode mode, const char *name);
void dl_matrix3duq_conv_1x1(dl_matrix3dq_t *out, const dl_matrix3du_t *in,
                            const dl_matrix3dq_t *filter, dl_conv_mode mode, const char *name);
void dl_matrix3dqq_conv_1x1_with_bias(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                      const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                      dl_conv_mode mode, const char *name);
void dl_matrix3duq_conv_1x1_with_bias(dl_matrix3dq_t *out, const dl_matrix3du_t *in,
                                      const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                      dl_conv_mode mode, const char *name);
void dl_matrix3dqq_conv_1x1_with_bias_relu(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                           const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                           dl_conv_mode mode, const char *name);
void dl_matrix3dqq_conv_1x1_with_relu(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                      const dl_matrix3dq_t *filter, dl_conv_mode mode,
                                      const char *name);
void dl_matrix3dqq_conv_1x1_with_prelu(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                       const dl_matrix3dq_t *filter, const dl_matrix3dq_t *alpha,
                                       dl_conv_mode mode, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_conv_3x3(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                       int stride_x, int stride_y, dl_padding_type padding,
                                       int exponent, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_conv_3x3_with_bias(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                                 const dl_matrix3dq_t *bias, int stride_x,
                                                 int stride_y, dl_padding_type padding,
                                                 int exponent, const char *name);
dl_matrix3dq_t *dl_matrix3duq_conv_3x3_with_bias(dl_matrix3du_t *in, const dl_matrix3dq_t *filter,
                                                 const dl_matrix3dq_t *bias, int stride_x,
                                                 int stride_y, dl_padding_type padding,
                                                 int exponent, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_conv_3x3_with_bias_relu(dl_matrix3dq_t *in,
                                                      const dl_matrix3dq_t *filter,
                                                      const dl_matrix3dq_t *bias, int stride_x,
                                                      int stride_y, dl_padding_type padding,
                                                      int exponent, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_conv_3x3_with_bias_prelu(dl_matrix3dq_t *in,
                                                       const dl_matrix3dq_t *filter,
                                                       const dl_matrix3dq_t *bias,
                                                       const dl_matrix3dq_t *alpha, int stride_x,
                                                       int stride_y, dl_padding_type padding,
                                                       int exponent, const char *name);
dl_matrix3dq_t *dl_matrix3duq_conv_3x3_with_bias_prelu(dl_matrix3du_t *in,
                                                       const dl_matrix3dq_t *filter,
                                                       const dl_matrix3dq_t *bias,
                                                       const dl_matrix3dq_t *alpha, int stride_x,
                                                       int stride_y, dl_padding_type padding,
                                                       int exponent, const char *name);
/* Any window. The bias may be NULL. */
dl_matrix3dq_t *dl_matrix3dqq_conv_common(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                          const dl_matrix3dq_t *bias, int stride_x, int stride_y,
                                          dl_padding_type padding, int exponent, dl_conv_mode mode);
dl_matrix3dq_t *dl_matrix3duq_conv_common(const dl_matrix3du_t *in, const dl_matrix3dq_t *filter,
                                          const dl_matrix3dq_t *bias, int stride_x, int stride_y,
                                          dl_padding_type padding, int exponent, dl_conv_mode mode);

/* Depthwise convolution. A nonzero `relu` enables ReLU. */

dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                                 int stride_x, int stride_y,
                                                 dl_padding_type padding, int exponent,
                                                 const char *name);
dl_matrix3dq_t *dl_matrix3duq_depthwise_conv_3x3(dl_matrix3du_t *in, const dl_matrix3dq_t *filter,
                                                 int stride_x, int stride_y,
                                                 dl_padding_type padding, int exponent,
                                                 const char *name);
dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3_with_bias(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias, int stride_x,
    int stride_y, dl_padding_type padding, int exponent, int relu, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3s1_with_bias(dl_matrix3dq_t *in,
                                                             const dl_matrix3dq_t *filter,
                                                             const dl_matrix3dq_t *bias,
                                                             dl_padding_type padding, int exponent,
                                                             int relu, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3_with_prelu(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *filter, const dl_matrix3dq_t *alpha, int stride_x,
    int stride_y, dl_padding_type padding, int exponent, const char *name);
dl_matrix3dq_t *dl_matrix3dqq_depthwise_conv_3x3_with_bias_prelu(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
    const dl_matrix3dq_t *alpha, int stride_x, int stride_y, dl_padding_type padding, int exponent,
    const char *name);
/* The filter is shaped like `in`. */
dl_matrix3dq_t *dl_matrix3dqq_global_depthwise_conv_with_bias(const dl_matrix3dq_t *in,
                                                              const dl_matrix3dq_t *filter,
                                                              const dl_matrix3dq_t *bias,
                                                              int exponent, const char *name);

/* Fully connected: `in` is read flat, and `out` is overwritten. */

void dl_matrix3dqq_dot_product(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                               const dl_matrix3dq_t *filter, dl_conv_mode mode);
void dl_matrix3dqq_fc(dl_matrix3dq_t *out, const dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                      dl_conv_mode mode, const char *name);
void dl_matrix3dqq_fc_with_bias(dl_matrix3dq_t *out, const dl_matrix3dq_t *in,
                                const dl_matrix3dq_t *filter, const dl_matrix3dq_t *bias,
                                dl_conv_mode mode, const char *name);

/* Blocks, as in dl_lib_matrix3d.h. Each stage is rounded to its own exponent. */

dl_matrix3dq_t *dl_matrix3dqq_mobilenet(const dl_matrix3dq_t *in, const dl_matrix3dq_t *expand,
                                        const dl_matrix3dq_t *expand_alpha,
                                        const dl_matrix3dq_t *depthwise,
                                        const dl_matrix3dq_t *depthwise_alpha,
                                        const dl_matrix3dq_t *project,
                                        const dl_matrix3dq_t *project_bias,
                                        dl_matrix3dq_mobilenet_config_t config, const char *name);
dl_matrix3dq_t *dl_matrix3duq_mobilenet(const dl_matrix3du_t *in, const dl_matrix3dq_t *expand,
                                        const dl_matrix3dq_t *expand_alpha,
                                        const dl_matrix3dq_t *depthwise,
                                        const dl_matrix3dq_t *depthwise_alpha,
                                        const dl_matrix3dq_t *project,
                                        const dl_matrix3dq_t *project_bias,
                                        dl_matrix3dq_mobilenet_config_t config, const char *name);

/* These free `in` unless the padding is PADDING_SAME_DONT_FREE_INPUT. */
dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *depthwise, const dl_matrix3dq_t *depthwise_bias,
    const dl_matrix3dq_t *project, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut);
dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_split(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand1, const dl_matrix3dq_t *expand2,
    const dl_matrix3dq_t *expand_bias, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *project1,
    const dl_matrix3dq_t *project2, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut);
dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *expand_alpha, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *depthwise_alpha,
    const dl_matrix3dq_t *project, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut);
dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu_split_1_2(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *expand_alpha, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *depthwise_alpha,
    const dl_matrix3dq_t *project1, const dl_matrix3dq_t *project2,
    const dl_matrix3dq_t *project_bias, int expand_exponent, int depthwise_exponent,
    int project_exponent, int stride_x, int stride_y, dl_padding_type padding, dl_conv_mode mode,
    int shortcut);
dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu_split_2_2(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand1, const dl_matrix3dq_t *expand2,
    const dl_matrix3dq_t *expand_bias, const dl_matrix3dq_t *expand_alpha,
    const dl_matrix3dq_t *depthwise, const dl_matrix3dq_t *depthwise_bias,
    const dl_matrix3dq_t *depthwise_alpha, const dl_matrix3dq_t *project1,
    const dl_matrix3dq_t *project2, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut);
dl_matrix3dq_t *dl_matrix3dqq_mobilefaceblock_prelu_split_4_4(
    dl_matrix3dq_t *in, const dl_matrix3dq_t *expand1, const dl_matrix3dq_t *expand2,
    const dl_matrix3dq_t *expand3, const dl_matrix3dq_t *expand4, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *expand_alpha, const dl_matrix3dq_t *depthwise,
    const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *depthwise_alpha,
    const dl_matrix3dq_t *project1, const dl_matrix3dq_t *project2, const dl_matrix3dq_t *project3,
    const dl_matrix3dq_t *project4, const dl_matrix3dq_t *project_bias, int expand_exponent,
    int depthwise_exponent, int project_exponent, int stride_x, int stride_y,
    dl_padding_type padding, dl_conv_mode mode, int shortcut);

/* ShuffleNet V2, as in dl_lib_matrix3d.h. Items are rescaled to each output's preset exponent. */

dl_matrix3dq_t *dl_matrix3dq_channel_shuffle(const dl_matrix3dq_t *in, int groups);
void dl_matrix3dq_split_c(const dl_matrix3dq_t *in, dl_matrix3dq_t *out1, dl_matrix3dq_t *out2);
void dl_matrix3dq_shuffle_c(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b, dl_matrix3dq_t *out);
void dl_matrix3dq_shuffle_split_c(const dl_matrix3dq_t *a, const dl_matrix3dq_t *b,
                                  dl_matrix3dq_t *out1, dl_matrix3dq_t *out2);

/* All of a unit's result has `project_exponent`. The side depthwise stage has `side_exponent`. */
dl_matrix3dq_t *
dl_matrix3dqq_shufflenet_s1(const dl_matrix3dq_t *in, const dl_matrix3dq_t *expand,
                            const dl_matrix3dq_t *expand_bias, const dl_matrix3dq_t *depthwise,
                            const dl_matrix3dq_t *depthwise_bias, const dl_matrix3dq_t *project,
                            const dl_matrix3dq_t *project_bias, int expand_exponent,
                            int depthwise_exponent, int project_exponent, dl_conv_mode mode);
dl_matrix3dq_t *dl_matrix3dqq_shufflenet_s2(
    const dl_matrix3dq_t *in, const dl_matrix3dq_t *expand, const dl_matrix3dq_t *expand_bias,
    const dl_matrix3dq_t *depthwise, const dl_matrix3dq_t *depthwise_bias,
    const dl_matrix3dq_t *project, const dl_matrix3dq_t *project_bias,
    const dl_matrix3dq_t *side_depthwise, const dl_matrix3dq_t *side_depthwise_bias,
    const dl_matrix3dq_t *side_project, const dl_matrix3dq_t *side_project_bias,
    int expand_exponent, int depthwise_exponent, int project_exponent, int side_exponent,
    dl_padding_type padding, dl_conv_mode mode);

#ifdef __cplusplus
}
#endif
#endif
