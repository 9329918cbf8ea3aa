/* Float and 8-bit matrices for hand-written networks. docs/matrix3d.md is the manual.
 *
 * Element (i, y, x, ch) is item[((i * h + y) * w + x) * c + ch]. Feature maps have n = 1.
 * Filters are [output][ky][kx][input], and depthwise ones [ky][kx][channel]. A fully connected
 * filter has w inputs and h outputs. Bias, alpha, scale and offset hold an item per channel.
 *
 * A returned matrix is new. The caller allocates and shapes `out`. A function with a padding and
 * an `in` that is not const frees `in` under PADDING_SAME and PADDING_SAME_MXNET, even if it
 * fails. A failure calls the error handler, and returns NULL or leaves `out` unfinished. */
#ifndef DL_LIB_MATRIX3D_H
#define DL_LIB_MATRIX3D_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef float fptp_t;
typedef uint8_t uc_t;

typedef enum { DL_SUCCESS, DL_FAIL } dl_error_type;

/* The SAME types give ceil(size / stride) outputs. An odd zero goes after; for MXNET, before. */
typedef enum {
    PADDING_VALID,
    PADDING_SAME,
    PADDING_SAME_DONT_FREE_INPUT,
    PADDING_SAME_MXNET
} dl_padding_type;

typedef enum { DL_POOLING_MAX, DL_POOLING_AVG } dl_pooling_type;

/* Both give the same bits. DL_XTENSA_IMPL runs MAC16 where the core has it. */
typedef enum { DL_C_IMPL, DL_XTENSA_IMPL } dl_conv_mode;

typedef struct {
    int w, h, c, n;
    int stride; /* w * c; never read */
    fptp_t *item;
} dl_matrix3d_t;

typedef struct {
    int w, h, c, n;
    int stride;
    uc_t *item;
} dl_matrix3du_t;

typedef struct {
    int stride_x, stride_y;
    dl_padding_type padding;
} dl_matrix3d_mobilenet_config_t;

/* Errors */

/* Hears the cause of each failure. The default, which NULL restores, writes it to stderr. */
typedef void (*dl_error_handler)(const char *cause);
void dl_lib_set_error_handler(dl_error_handler handler);

/* Memory: zeroed, in internal RAM or else in PSRAM. Freeing NULL does nothing. */

void *dl_lib_calloc(int count, int size, int align);
void dl_lib_free(void *block);
dl_matrix3d_t *dl_matrix3d_alloc(int n, int w, int h, int c);
dl_matrix3du_t *dl_matrix3du_alloc(int n, int w, int h, int c);
void dl_matrix3d_free(dl_matrix3d_t *m);
void dl_matrix3du_free(dl_matrix3du_t *m);

/* Copies */

/* These pack the rectangle at the start of out's items. */
void dl_matrix3d_slice_copy(dl_matrix3d_t *out, const dl_matrix3d_t *in, int x, int y, int w,
                            int h);
void dl_matrix3du_slice_copy(dl_matrix3du_t *out, const dl_matrix3du_t *in, int x, int y, int w,
                             int h);
/* Writes the items in [channel][y][x] order. */
void dl_matrix3d_sliced_transform_nchw(dl_matrix3d_t *out, const dl_matrix3d_t *in);
/* These join channels. */
dl_matrix3d_t *dl_matrix3d_concat(const dl_matrix3d_t *a, const dl_matrix3d_t *b);
dl_matrix3d_t *dl_matrix3d_concat_4(const dl_matrix3d_t *a1, const dl_matrix3d_t *a2,
                                    const dl_matrix3d_t *a3, const dl_matrix3d_t *a4);
dl_matrix3d_t *dl_matrix3d_concat_8(const dl_matrix3d_t *a1, const dl_matrix3d_t *a2,
                                    const dl_matrix3d_t *a3, const dl_matrix3d_t *a4,
                                    const dl_matrix3d_t *a5, const dl_matrix3d_t *a6,
                                    const dl_matrix3d_t *a7, const dl_matrix3d_t *a8);

/* Elementwise. Those that take `m` work in place. */

dl_matrix3d_t *dl_matrix3d_add(const dl_matrix3d_t *a, const dl_matrix3d_t *b);
void dl_matrix3d_multiply(dl_matrix3d_t *out, const dl_matrix3d_t *a, const dl_matrix3d_t *b);
void dl_matrix3d_init_bias(dl_matrix3d_t *out, const dl_matrix3d_t *bias);
void dl_matrix3d_batch_normalize(dl_matrix3d_t *m, const dl_matrix3d_t *scale,
                                 const dl_matrix3d_t *offset);
void dl_matrix3d_relu(dl_matrix3d_t *m);
void dl_matrix3d_relu_clip(dl_matrix3d_t *m, fptp_t clip);
void dl_matrix3d_leaky_relu(dl_matrix3d_t *m, fptp_t slope);
void dl_matrix3d_p_relu(dl_matrix3d_t *m, const dl_matrix3d_t *alpha);
/* Across each pixel's channels. */
void dl_matrix3d_softmax(dl_matrix3d_t *m);

/* Pooling. Padding counts in neither a maximum nor a mean. */

dl_matrix3d_t *dl_matrix3d_global_pool(const dl_matrix3d_t *in);
dl_matrix3d_t *dl_matrix3d_pooling(dl_matrix3d_t *in, int window_w, int window_h, int stride_x,
                                   int stride_y, dl_padding_type padding, dl_pooling_type pooling);

/* Convolution. In `uf` functions the input is 8-bit. */

void dl_matrix3dff_conv_1x1(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                            const dl_matrix3d_t *filter);
void dl_matrix3duf_conv_1x1(dl_matrix3d_t *out, const dl_matrix3du_t *in,
                            const dl_matrix3d_t *filter);
void dl_matrix3dff_conv_1x1_with_bias(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                                      const dl_matrix3d_t *filter, const dl_matrix3d_t *bias);
void dl_matrix3duf_conv_1x1_with_bias(dl_matrix3d_t *out, const dl_matrix3du_t *in,
                                      const dl_matrix3d_t *filter, const dl_matrix3d_t *bias);
/* In these four the bias may be NULL. */
dl_matrix3d_t *dl_matrix3dff_conv_3x3(const dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                      const dl_matrix3d_t *bias, int stride_x, int stride_y,
                                      dl_padding_type padding);
dl_matrix3d_t *dl_matrix3dff_conv_common(const dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                         const dl_matrix3d_t *bias, int stride_x, int stride_y,
                                         dl_padding_type padding);
dl_matrix3d_t *dl_matrix3duf_conv_common(const dl_matrix3du_t *in, const dl_matrix3d_t *filter,
                                         const dl_matrix3d_t *bias, int stride_x, int stride_y,
                                         dl_padding_type padding);
dl_matrix3d_t *dl_matrix3d_conv(dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                const dl_matrix3d_t *bias, int stride_x, int stride_y, int padding,
                                int mode);
dl_matrix3d_t *dl_matrix3dff_depthwise_conv_3x3(dl_matrix3d_t *in, const dl_matrix3d_t *filter,
                                                int stride_x, int stride_y, int padding);
dl_matrix3d_t *dl_matrix3duf_depthwise_conv_3x3(dl_matrix3du_t *in, const dl_matrix3d_t *filter,
                                                int stride_x, int stride_y, int padding);
dl_matrix3d_t *dl_matrix3dff_depthwise_conv_common(const dl_matrix3d_t *in,
                                                   const dl_matrix3d_t *filter, int stride_x,
                                                   int stride_y, dl_padding_type padding);
/* These two do not pad, and add into `out`. */
void dl_matrix3dff_conv_3x3_op(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                               const dl_matrix3d_t *filter, int stride_x, int stride_y);
void dl_matrix3dff_depthwise_conv_3x3_op(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                                         const dl_matrix3d_t *filter, int stride_x, int stride_y);

/* Fully connected: `in` is read flat. The first two add into `out`. */

void dl_matrix3dff_dot_product(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                               const dl_matrix3d_t *filter);
void dl_matrix3dff_fc(dl_matrix3d_t *out, const dl_matrix3d_t *in, const dl_matrix3d_t *filter);
void dl_matrix3dff_fc_with_bias(dl_matrix3d_t *out, const dl_matrix3d_t *in,
                                const dl_matrix3d_t *filter, const dl_matrix3d_t *bias);

/* Blocks: 1x1 `expand`, 3x3 `depthwise` with the strides and padding, then 1x1 `project`. The
 * first two end in PReLU where an alpha is given, and otherwise in ReLU. */

dl_matrix3d_t *
dl_matrix3dff_mobilenet(const dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                        const dl_matrix3d_t *expand_alpha, const dl_matrix3d_t *depthwise,
                        const dl_matrix3d_t *depthwise_alpha, const dl_matrix3d_t *project,
                        const dl_matrix3d_t *project_bias, dl_matrix3d_mobilenet_config_t config);
dl_matrix3d_t *
dl_matrix3duf_mobilenet(const dl_matrix3du_t *in, const dl_matrix3d_t *expand,
                        const dl_matrix3d_t *expand_alpha, const dl_matrix3d_t *depthwise,
                        const dl_matrix3d_t *depthwise_alpha, const dl_matrix3d_t *project,
                        const dl_matrix3d_t *project_bias, dl_matrix3d_mobilenet_config_t config);

/* These free `in` unless the padding is PADDING_SAME_DONT_FREE_INPUT. A nonzero `shortcut` adds
 * `in` to the result. Numbered filters are consecutive groups of output channels. */
dl_matrix3d_t *
dl_matrix3d_mobilefaceblock(dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                            const dl_matrix3d_t *expand_scale, const dl_matrix3d_t *expand_offset,
                            const dl_matrix3d_t *depthwise, const dl_matrix3d_t *depthwise_scale,
                            const dl_matrix3d_t *depthwise_offset, const dl_matrix3d_t *project,
                            const dl_matrix3d_t *project_scale, const dl_matrix3d_t *project_offset,
                            int stride_x, int stride_y, int padding, int mode, int shortcut);
dl_matrix3d_t *dl_matrix3d_mobilefaceblock_split(
    dl_matrix3d_t *in, const dl_matrix3d_t *expand1, const dl_matrix3d_t *expand2,
    const dl_matrix3d_t *expand_scale, const dl_matrix3d_t *expand_offset,
    const dl_matrix3d_t *depthwise, const dl_matrix3d_t *depthwise_scale,
    const dl_matrix3d_t *depthwise_offset, const dl_matrix3d_t *project1,
    const dl_matrix3d_t *project2, const dl_matrix3d_t *project_scale,
    const dl_matrix3d_t *project_offset, int stride_x, int stride_y, int padding, int mode,
    int shortcut);

/* ShuffleNet V2 */

/* Reads the channels as [groups][c / groups], and transposes them. */
dl_matrix3d_t *dl_matrix3d_channel_shuffle(const dl_matrix3d_t *in, int groups);
/* out1 takes the first channels and out2 the rest. */
void dl_matrix3d_split_c(const dl_matrix3d_t *in, dl_matrix3d_t *out1, dl_matrix3d_t *out2);
/* Interleaves channels: a0, b0, a1, b1 and so on. */
void dl_matrix3d_shuffle_c(const dl_matrix3d_t *a, const dl_matrix3d_t *b, dl_matrix3d_t *out);
/* Stores the two halves of that sequence. */
void dl_matrix3d_shuffle_split_c(const dl_matrix3d_t *a, const dl_matrix3d_t *b,
                                 dl_matrix3d_t *out1, dl_matrix3d_t *out2);

/* The branch is 1x1 with ReLU, 3x3 depthwise, and 1x1 with ReLU. This unit runs it on the second
 * half of the channels, and interleaves the first half with the result. */
dl_matrix3d_t *dl_matrix3dff_shufflenet_s1(const dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                                           const dl_matrix3d_t *expand_bias,
                                           const dl_matrix3d_t *depthwise,
                                           const dl_matrix3d_t *depthwise_bias,
                                           const dl_matrix3d_t *project,
                                           const dl_matrix3d_t *project_bias);
/* Stride 2. The side branch is 3x3 depthwise, then 1x1 with ReLU. Both read all of `in`, and the
 * result interleaves the side branch with the other. */
dl_matrix3d_t *
dl_matrix3dff_shufflenet_s2(const dl_matrix3d_t *in, const dl_matrix3d_t *expand,
                            const dl_matrix3d_t *expand_bias, const dl_matrix3d_t *depthwise,
                            const dl_matrix3d_t *depthwise_bias, const dl_matrix3d_t *project,
                            const dl_matrix3d_t *project_bias, const dl_matrix3d_t *side_depthwise,
                            const dl_matrix3d_t *side_depthwise_bias,
                            const dl_matrix3d_t *side_project,
                            const dl_matrix3d_t *side_project_bias, dl_padding_type padding);

#ifdef __cplusplus
}
#endif
#endif
