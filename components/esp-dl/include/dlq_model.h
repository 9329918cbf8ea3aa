/* Opens a model's file, describes a model, and runs any model. docs/loading.md is the guide. */
#ifndef DLQ_MODEL_H
#define DLQ_MODEL_H

#include "dlq_file.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Rises when a table or a kernel's parameters change. It is part of dlq_run's link name, so a
 * model cannot link against a component that would misread it. */
#define DLQ_ABI 3
#define dlq_run dlq_run_abi3

#define DLQ_MOST_IMPORTS 144

/* It holds no pointer into itself, so it may be copied. */
struct dlq_model {
    const dlq_file *file; /* NULL unless it is open */
    const void *fast;     /* the fast constants */
    const char *error;    /* after DLQ_ERROR_MODEL: a sentence that names the cause */
    dlq_routine *functions[1 + DLQ_MOST_IMPORTS];
};

/* Checks the bytes of a NAME.bin, and opens them in place. They are aligned to 16 bytes, and stay
 * for as long as the model is used. `size` may be larger than the file.
 *
 * The checksum finds damage, but is no signature. Kernels trust their parameters, so open only
 * files from a source that you trust. */
dlq_status dlq_open(dlq_model *model, const void *bytes, size_t size);

/* Moves the fast constants to `memory`, which is aligned to 16 bytes and has `fast_bytes`. */
dlq_status dlq_use_fast_memory(dlq_model *model, void *memory, size_t bytes);

/* What a model is. Counts and sizes are 0 for what it lacks, and all are 0 unless it is open. */
typedef struct {
    const char *name, *chip;
    uint32_t id;
    size_t file_bytes, arena_bytes, state_bytes, fast_bytes, self_test_bytes;
    int32_t input_count, output_count, label_count;
    int32_t image_input, image_width, image_height; /* the first is -1 without a picture */
    int32_t feature_count, window, hop;             /* of readings */
    int32_t sample_rate;
    size_t listener_bytes;
    float threshold; /* of a sound's detections, or a good `min_score` for boxes */
    int32_t class_count, landmark_count; /* of boxes */
} dlq_facts;

dlq_facts dlq_describe(const dlq_model *model);

typedef struct {
    const char *name;
    size_t size; /* in floats */
    int32_t rank;
    const int32_t *shape;
} dlq_array;

/* For a number that the model lacks, the name is "" and the size 0. */
dlq_array dlq_input(const dlq_model *model, int32_t number);
dlq_array dlq_output(const dlq_model *model, int32_t number);
const char *dlq_label(const dlq_model *model, int32_t number);
const char *dlq_feature_name(const dlq_model *model, int32_t number);

/* `inputs` and `outputs` point at an array for each. With a `frame`, the image's is not read. */
dlq_status dlq_run(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                   const float *const *inputs, float *const *outputs);

/* Collects readings in `values`, the model's input. `*count` is 0 at the start. Returns 1 when
 * `values` holds a whole window, which stays until the next call. */
int dlq_add_reading(const dlq_model *model, float *values, int32_t *count, const float *reading);

/* Runs a seeded input as one core does and as two do, in `self_test_bytes` of memory, and checks
 * both against the simulation. */
dlq_status dlq_self_test(const dlq_model *model, void *memory, size_t bytes);

/* The same once, as the context says. It allocates the inputs and outputs. The context's `observe`
 * is not called, and its state ends up reset. */
dlq_status dlq_self_test_with(const dlq_model *model, const dlq_context *context);

/* Or in these buffers. The image input takes a byte for each element, rounded up to whole words. */
dlq_status dlq_self_test_in(const dlq_model *model, const dlq_context *context,
                            float *const *inputs, float *const *outputs);

/* Goes on from `crc`, which is 0 at the start. It is zlib's CRC-32. */
uint32_t dlq_crc32(uint32_t crc, const void *bytes, size_t count);

#ifdef __cplusplus
}
#endif
#endif
