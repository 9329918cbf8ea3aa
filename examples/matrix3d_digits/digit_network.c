#include "digit_network.h"

#include "digits_coefficients.h"

/* A function that is given NULL fails in its turn, so one check at the end is enough. */
static const char *first_error;

static void remember(const char *cause)
{
    if (!first_error) first_error = cause;
}

static dl_matrix3dq_t *read_pixels(const uint8_t *pixels)
{
    dl_matrix3d_t *real = dl_matrix3d_alloc(1, DIGIT_SIDE, DIGIT_SIDE, 1);
    for (int i = 0; real && i < DIGIT_SIDE * DIGIT_SIDE; i++) real->item[i] = pixels[i] / 255.0f;
    dl_matrix3dq_t *image = dl_matrixq_from_matrix3d_qmf(real, DIGITS_IMAGE_EXPONENT);
    dl_matrix3d_free(real);
    return image;
}

/* PADDING_SAME frees the input, and PADDING_VALID does not. */
static dl_matrix3dq_t *convolve_and_pool(dl_matrix3dq_t *in, const dl_matrix3dq_t *filter,
                                         const dl_matrix3dq_t *bias, int exponent)
{
    dl_matrix3dq_t *features = dl_matrix3dqq_conv_3x3_with_bias_relu(
        in, filter, bias, 1, 1, PADDING_SAME, exponent, "conv");
    dl_matrix3dq_t *pooled =
        dl_matrix3dq_pooling(features, 2, 2, 2, 2, PADDING_VALID, DL_POOLING_MAX);
    dl_matrix3dq_free(features);
    return pooled;
}

int classify_digit(const uint8_t *pixels, float scores[DIGIT_CLASSES])
{
    first_error = NULL;
    dl_lib_set_error_handler(remember);

    dl_matrix3dq_t *x = read_pixels(pixels);
    x = convolve_and_pool(x, &digits_0_conv_filter, &digits_0_conv_bias, DIGITS_0_CONV_EXPONENT);
    x = convolve_and_pool(x, &digits_4_conv_filter, &digits_4_conv_bias, DIGITS_4_CONV_EXPONENT);
    x = convolve_and_pool(x, &digits_8_conv_filter, &digits_8_conv_bias, DIGITS_8_CONV_EXPONENT);

    dl_matrix3dq_t *logits = dl_matrix3dq_alloc(1, 1, 1, DIGIT_CLASSES, DIGITS_13_GEMM_EXPONENT);
    dl_matrix3dqq_fc_with_bias(logits, x, &digits_13_gemm_filter, &digits_13_gemm_bias,
                               DL_XTENSA_IMPL, "fc");
    dl_matrix3d_t *real = dl_matrix3d_from_matrixq(logits);
    dl_matrix3d_softmax(real);
    dl_matrix3dq_free(x);
    dl_matrix3dq_free(logits);

    int best = -1;
    for (int i = 0; !first_error && i < DIGIT_CLASSES; i++) {
        scores[i] = real->item[i];
        if (best < 0 || scores[i] > scores[best]) best = i;
    }
    dl_matrix3d_free(real);
    return best;
}
