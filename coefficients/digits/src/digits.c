/* The model digits, compiled in. Generated: do not edit. */
#include "digits.h"

#include "dlq_audio.h"
#include "dlq_detect.h"
#include "dlq_real.h"
#include "dlq_shifted.h"
#include "dlq_stream.h"

#if DLQ_LAYOUT != 0x1cb9dd73
#error "digits was generated for another version of the dlq component; quantize it again"
#endif

#include "digits_coefficients.h"

/* Only these functions are linked. */
const dlq_model digits_model = {&constants.file, NULL, NULL, {
    NULL,
    /* 1 */ (dlq_routine *)dlq_read_image,
    /* 2 */ (dlq_routine *)dlq_conv_q16,
    /* 3 */ (dlq_routine *)dlq_conv_shifted,
    /* 4 */ (dlq_routine *)DLQ_MAC16_OR(dlq_dots_narrow_relu_mac16, dlq_dots_narrow_c),
    /* 5 */ (dlq_routine *)dlq_max_pool_q16,
    /* 6 */ (dlq_routine *)dlq_winograd_q16,
    /* 7 */ (dlq_routine *)dlq_winograd_shifted,
    /* 8 */ (dlq_routine *)DLQ_MAC16_OR(dlq_dots_two_rows_relu_mac16, dlq_dots_two_rows_c),
    /* 9 */ (dlq_routine *)DLQ_MAC16_OR(dlq_dots_wide_relu_mac16, dlq_dots_wide_c),
    /* 10 */ (dlq_routine *)dlq_dense_q16,
    /* 11 */ (dlq_routine *)DLQ_MAC16_OR(dlq_dots_long_open_mac16, dlq_dots_wide_c),
    /* 12 */ (dlq_routine *)dlq_softmax_q16,
    /* 13 */ (dlq_routine *)dlq_softmax_shifted,
    /* 14 */ (dlq_routine *)dlq_dequantize_flat,
}};

const char *const digits_labels[DIGITS_LABEL_COUNT] = {
    constants.text9,
    constants.text10,
    constants.text11,
    constants.text12,
    constants.text13,
    constants.text14,
    constants.text15,
    constants.text16,
    constants.text17,
    constants.text18,
};

dlq_status digits_run(dlq_context *context, const float *input_image, float *output_scores)
{
    const float *const inputs[] = {input_image};
    float *const outputs[] = {output_scores};
    return dlq_run(&digits_model, context, NULL, inputs, outputs);
}

dlq_status digits_run_image(dlq_context *context, const dlq_frame *frame, float *output_scores)
{
    const float *const inputs[] = {NULL};
    float *const outputs[] = {output_scores};
    return dlq_run(&digits_model, context, frame, inputs, outputs);
}

dlq_status digits_self_test(void *memory, size_t bytes)
{
    return dlq_self_test(&digits_model, memory, bytes);
}
