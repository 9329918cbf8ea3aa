/* The layers of digits. Generated: do not edit. Shapes are height x width x channels. */
#include "digits.h"

#include "dlq_image.h"
#include "dlq_real.h"
#include "dlq_shifted.h"
#include "dlq_stream.h"

#if DLQ_ABI != 3
#error "digits was generated for another version of the dlq component; quantize it again"
#endif

#include "digits_coefficients.h"

/* image: Input, 1x1x784 float -> 28x28x1 * 2^-14 */
static const dlq_read_image_params layer0_image = {
    .floats = {.map = {.y = {.start = 0, .step = 28}, .x = {.start = 0, .step = 1},
    .c = {.start = 0, .step = 1}, .channels = 1}, .scale = 16384.0f, .refuses = 1}, .width = 28,
    .height = 28, .color = DLQ_COLOR_GRAY, .fit = DLQ_FIT_STRETCH, .levels = layer0_image_levels,
    .levels_step = 0, .fill = 0};
static const dlq_operand layer0_image_operands[] = {
    DLQ_INPUT(0, 4, 784),
    DLQ_ARENA(0, 12544, 0, 12544, 56, 28),
};

/* /0/Conv: Conv, 28x28x1 * 2^-14 -> 28x28x8 * 2^-12 */
static const dlq_conv_q16_params layer1_0_conv = {
    .window = {.height = 28, .width = 28, .channels = 1, .out_width = 28, .out_channels = 8,
    .kernel_y = 3, .kernel_x = 3, .stride_y = 1, .stride_x = 1, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 1, .pad_x = 1}, .groups = 1, .length = 12, .column = 4, .advance = 1,
    .strip_pixels = 28, .low = 0, .high = 32767,
    .loop = DLQ_MAC16_OR(dlq_dots_narrow_relu_mac16, dlq_dots_narrow_c),
    .weights = layer1_0_conv_weights + 1, .channels = layer1_0_conv_channels, .filter_step = 12};
static const dlq_operand layer1_0_conv_operands[] = {
    DLQ_ARENA(0, 12544, 0, 12544, 56, 28),
    DLQ_ARENA(1, 0, 0, 0, 448, 28),
    DLQ_ARENA(DLQ_NO_LAYER, 14112, 0, 14112, 240, 2),
};

/* /3/MaxPool: MaxPool, 28x28x8 * 2^-12 -> 14x14x8 * 2^-12 */
static const dlq_pool_q16_params layer2_3_maxpool = {
    .window = {.height = 28, .width = 28, .channels = 8, .out_width = 14, .out_channels = 8,
    .kernel_y = 2, .kernel_x = 2, .stride_y = 2, .stride_x = 2, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 0, .pad_x = 0}};
static const dlq_operand layer2_3_maxpool_operands[] = {
    DLQ_ARENA(1, 0, 0, 0, 448, 28),
    DLQ_ARENA(2, 12544, 0, 12544, 224, 14),
};

/* /4/Conv: Conv, 14x14x8 * 2^-12 -> 14x14x16 * 2^-11 */
static const dlq_conv_q16_params layer3_4_conv = {
    .window = {.height = 14, .width = 14, .channels = 8, .out_width = 14, .out_channels = 16,
    .kernel_y = 3, .kernel_x = 3, .stride_y = 1, .stride_x = 1, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 1, .pad_x = 1}, .groups = 1, .length = 72, .column = 24, .advance = 1,
    .strip_pixels = 14, .low = 0, .high = 32767,
    .loop = DLQ_MAC16_OR(dlq_dots_wide_relu_mac16, dlq_dots_wide_c),
    .weights = layer3_4_conv_weights + 1, .channels = layer3_4_conv_channels, .filter_step = 72};
static const dlq_operand layer3_4_conv_operands[] = {
    DLQ_ARENA(2, 12544, 0, 12544, 224, 14),
    DLQ_ARENA(3, 0, 0, 0, 448, 14),
    DLQ_ARENA(DLQ_NO_LAYER, 6272, 0, 6272, 768, 2),
};

/* /7/MaxPool: MaxPool, 14x14x16 * 2^-11 -> 7x7x16 * 2^-11 */
static const dlq_pool_q16_params layer4_7_maxpool = {
    .window = {.height = 14, .width = 14, .channels = 16, .out_width = 7, .out_channels = 16,
    .kernel_y = 2, .kernel_x = 2, .stride_y = 2, .stride_x = 2, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 0, .pad_x = 0}};
static const dlq_operand layer4_7_maxpool_operands[] = {
    DLQ_ARENA(3, 0, 0, 0, 448, 14),
    DLQ_ARENA(4, 6272, 0, 6272, 224, 7),
};

/* /8/Conv: Conv, 7x7x16 * 2^-11 -> 7x7x32 * 2^-10 */
static const dlq_conv_q16_params layer5_8_conv = {
    .window = {.height = 7, .width = 7, .channels = 16, .out_width = 7, .out_channels = 32,
    .kernel_y = 3, .kernel_x = 3, .stride_y = 1, .stride_x = 1, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 1, .pad_x = 1}, .groups = 1, .length = 144, .column = 48, .advance = 1,
    .strip_pixels = 7, .low = 0, .high = 32767,
    .loop = DLQ_MAC16_OR(dlq_dots_wide_relu_mac16, dlq_dots_wide_c),
    .weights = layer5_8_conv_weights + 1, .channels = layer5_8_conv_channels, .filter_step = 144};
static const dlq_operand layer5_8_conv_operands[] = {
    DLQ_ARENA(4, 6272, 0, 6272, 224, 7),
    DLQ_ARENA(5, 0, 0, 0, 448, 7),
    DLQ_ARENA(DLQ_NO_LAYER, 3136, 0, 3136, 864, 2),
};

/* /11/MaxPool: MaxPool, 7x7x32 * 2^-10 -> 3x3x32 * 2^-10 */
static const dlq_pool_q16_params layer6_11_maxpool = {
    .window = {.height = 7, .width = 7, .channels = 32, .out_width = 3, .out_channels = 32,
    .kernel_y = 2, .kernel_x = 2, .stride_y = 2, .stride_x = 2, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 0, .pad_x = 0}};
static const dlq_operand layer6_11_maxpool_operands[] = {
    DLQ_ARENA(5, 0, 0, 0, 448, 7),
    DLQ_ARENA(6, 3136, 0, 3136, 192, 3),
};

/* /13/Gemm: Dense, 3x3x32 * 2^-10 -> 1x1x10 * 2^-8 */
static const dlq_conv_q16_params layer7_13_gemm = {
    .window = {.height = 1, .width = 1, .channels = 288, .out_width = 1, .out_channels = 10,
    .kernel_y = 1, .kernel_x = 1, .stride_y = 1, .stride_x = 1, .dilation_y = 1, .dilation_x = 1,
    .pad_y = 0, .pad_x = 0}, .groups = 1, .length = 288, .column = 0, .advance = 1,
    .strip_pixels = 1, .low = -32768, .high = 32767,
    .loop = DLQ_MAC16_OR(dlq_dots_long_open_mac16, dlq_dots_wide_c),
    .weights = layer7_13_gemm_weights + 1, .channels = layer7_13_gemm_channels, .filter_step = 288};
static const dlq_operand layer7_13_gemm_operands[] = {
    DLQ_ARENA(6, 3136, 0, 3136, 576, 1),
    DLQ_ARENA(7, 0, 0, 0, 20, 1),
};

/* /14/Softmax: Softmax, 1x1x10 * 2^-8 -> 1x1x10 * 2^-15 */
static const dlq_softmax_q16_params layer8_14_softmax = {
    .channels = 10, .powers = layer8_14_softmax_powers, .log2_e = 47274, .down = 7, .cutoff = 4437};
static const dlq_operand layer8_14_softmax_operands[] = {
    DLQ_ARENA(7, 0, 0, 0, 20, 1),
    DLQ_ARENA(8, 0, 0, 0, 20, 1),
};

/* scores (caller's): Output, 1x1x10 * 2^-15 -> 1x1x10 float */
static const dlq_flat_params layer9_scores_caller_s = {
    .start = 0, .row_size = 10, .scale = 3.0517578e-05f};
static const dlq_operand layer9_scores_caller_s_operands[] = {
    DLQ_ARENA(8, 0, 0, 0, 20, 1),
    DLQ_OUTPUT(0, 4, 10),
};

static const dlq_leeway leeways[] = {
    {NULL, NULL, -2147483647, 2147483647, 0, 0, -128, -128, DLQ_GROWS_NOT},
    {dlq_conv_shifted, NULL, 0, 2147483647, 0, 16, -128, 127, DLQ_GROWS_AS_MEAN},
    {NULL, NULL, -2147483647, 2147483647, 0, 16, -128, -128, DLQ_GROWS_AS_COPY},
    {dlq_dense_shifted, NULL, -2147483647, 2147483647, 0, 16, 127, 127, DLQ_GROWS_AS_MEAN},
    {dlq_softmax_shifted, NULL, -32768, 32768, 0, 0, 0, 0, DLQ_GROWS_NOT},
    {NULL, NULL, -2147483647, 2147483647, 0, 0, -128, -128, DLQ_GROWS_AS_COPY},
};

static const dlq_layer layers[] = {
    {dlq_read_image, &layer0_image, leeways + 0, layer0_image_operands, NULL, 1, 0, 0, 0, 3, 1, 28, 28, 1, 28, 1},
    {dlq_conv_q16, &layer1_0_conv, leeways + 1, layer1_0_conv_operands, "/0/Conv", 1, 1, 2, 0, 2, 1, 28, 28, 8, 28, 8},
    {dlq_max_pool_q16, &layer2_3_maxpool, leeways + 2, layer2_3_maxpool_operands, NULL, 1, 0, 0, 0, 3, 1, 14, 14, 1, 14, 1},
    {dlq_conv_q16, &layer3_4_conv, leeways + 1, layer3_4_conv_operands, "/4/Conv", 1, 1, 2, 0, 2, 1, 14, 14, 16, 14, 16},
    {dlq_max_pool_q16, &layer4_7_maxpool, leeways + 2, layer4_7_maxpool_operands, NULL, 1, 0, 0, 0, 3, 1, 7, 7, 1, 7, 1},
    {dlq_conv_q16, &layer5_8_conv, leeways + 1, layer5_8_conv_operands, "/8/Conv", 1, 1, 2, 0, 2, 1, 7, 7, 32, 7, 32},
    {dlq_max_pool_q16, &layer6_11_maxpool, leeways + 2, layer6_11_maxpool_operands, NULL, 1, 0, 0, 0, 3, 1, 3, 3, 1, 3, 1},
    {dlq_dense_q16, &layer7_13_gemm, leeways + 3, layer7_13_gemm_operands, "/13/Gemm", 1, 0, 3, 0, 3, 1, 1, 1, 10, 1, 10},
    {dlq_softmax_q16, &layer8_14_softmax, leeways + 4, layer8_14_softmax_operands, NULL, 1, 0, 0, 0, 3, 1, 1, 1, 1, 1, 1},
    {dlq_dequantize_flat, &layer9_scores_caller_s, leeways + 5, layer9_scores_caller_s_operands, NULL, 1, 0, 0, 0, 3, 1, 1, 1, 10, 1, 10},
};

/* Layer, first row, number of rows, and how two cores share them. */
static const dlq_step steps[] = {
 {0, 0, 28, DLQ_ONE_CORE}, {1, 0, 28, DLQ_SPLIT_ROWS}, {2, 0, 14, DLQ_SPLIT_ROWS},
 {3, 0, 14, DLQ_SPLIT_CHANNELS}, {4, 0, 7, DLQ_SPLIT_ROWS}, {5, 0, 7, DLQ_SPLIT_CHANNELS},
 {6, 0, 3, DLQ_ONE_CORE}, {7, 0, 1, DLQ_ONE_CORE}, {8, 0, 1, DLQ_ONE_CORE},
 {9, 0, 1, DLQ_ONE_CORE},
};

static const uint32_t block_bytes[] = {15700};
static const uint32_t input_sizes[] = {784};
static const uint32_t output_sizes[] = {10};
static const float self_test_ranges[] = {0.25f, 0.75f};

const dlq_model digits_model = {
    .name = "digits", .id = 0xa72e68c0u,
    .layers = layers, .layer_count = 10,
    .steps = steps, .step_count = 10,
    .block_bytes = block_bytes, .block_count = 1,
    .input_sizes = input_sizes, .input_count = 1,
    .output_sizes = output_sizes, .output_count = 1,
    .arena_bytes = DIGITS_ARENA_BYTES, .alignment = 4,
    .image_input = 0, .image_channels = 1,
    .image_width = DIGITS_IMAGE_WIDTH, .image_height = DIGITS_IMAGE_HEIGHT,
    .self_test = {self_test_ranges, 7, 4153268624u, 3629687677u, NULL, 0, 0.0f, NULL, 0xffffffffu},
};

const char *const digits_labels[DIGITS_LABEL_COUNT] = {
    "0",
    "1",
    "2",
    "3",
    "4",
    "5",
    "6",
    "7",
    "8",
    "9",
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
    float *inputs[1], *outputs[1];
    return dlq_self_test(&digits_model, memory, bytes, inputs, outputs);
}
