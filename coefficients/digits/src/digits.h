/* The model digits, quantized by dlq. Generated: do not edit. */
#ifndef DIGITS_DLQ_MODEL_H
#define DIGITS_DLQ_MODEL_H

#include "dlq_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All the memory that one inference needs, on one core or two. Align it to 4 bytes. */
#define DIGITS_ARENA_BYTES 15700

/* Floats in each input and output. Their layout and units are the original model's. */
#define DIGITS_INPUT_IMAGE_SIZE 784 /* image: 1x1x28x28 */
#define DIGITS_OUTPUT_SCORES_SIZE 10 /* scores: 1x10 */

#define DIGITS_LABEL_COUNT 10
extern const char *const digits_labels[DIGITS_LABEL_COUNT];

/* For dlq_arena_alloc, and for all that dlq_model.h offers. */
extern const dlq_model digits_model;

/* No output may overlap an input. */
dlq_status digits_run(dlq_context *context, const float *input_image, float *output_scores);

#define DIGITS_IMAGE_WIDTH 28
#define DIGITS_IMAGE_HEIGHT 28

/* Takes raw pixels of any size and format. They become gray, fitted by stretch,
 * with mean 0.0 and std 255.0. */
dlq_status digits_run_image(dlq_context *context, const dlq_frame *frame, float *output_scores);

/* Runs a seeded input as one core does and as two do, and checks both against the simulator. */
#define DIGITS_SELF_TEST_BYTES 16524
dlq_status digits_self_test(void *memory, size_t bytes);

#ifdef __cplusplus
}
#endif
#endif
