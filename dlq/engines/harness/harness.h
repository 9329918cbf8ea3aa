/* Drives any generated model through flat buffers, for the host and emulator engines. */
#ifndef HARNESS_H
#define HARNESS_H

#include "dlq_model.h"

/* HARNESS_NAME is the model's name, from the command line. */
#define HARNESS_JOIN(name, ending) name##ending
#define HARNESS_SYMBOL(name, ending) HARNESS_JOIN(name, ending)
#define dlq_harness_model HARNESS_SYMBOL(HARNESS_NAME, _model)
#define dlq_harness_self_test HARNESS_SYMBOL(HARNESS_NAME, _self_test)

extern const dlq_model dlq_harness_model;
dlq_status dlq_harness_self_test(void *memory, size_t bytes);

/* An observer whose `user` is this: each layer's tensor is copied to its offset in `bytes`. */
typedef struct {
    const int32_t *offsets; /* negative to skip a layer */
    uint8_t *bytes;
} harness_trace;

void harness_copy_rows(void *user, const dlq_progress *progress);

/* An observer that times steps, which each engine defines. NULL marks the start. */
void harness_meter(void *user, const dlq_progress *progress);

/* One inference in an arena of exactly the stated size, full of garbage. `context` brings the
 * hooks. Inputs and outputs are each concatenated, and `state` has the size that the model asks
 * for. */
dlq_status dlq_harness_run(dlq_context context, int in_blocks, const dlq_frame *frame,
                           const float *inputs, float *outputs, void *state);

#endif
