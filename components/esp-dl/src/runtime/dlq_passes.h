/* What one pass through a model shares with the code that repeats it. */
#ifndef DLQ_PASSES_H
#define DLQ_PASSES_H

#include "../q16/dlq_fixed.h"
#include "dlq_model.h"
#include "dlq_shifted.h"

typedef struct dlq_memory {
    const dlq_model *model;
    const float *const *inputs;
    float *const *outputs;
    uint8_t *state;
    const dlq_step *end; /* of the steps to run */
    int is_one_piece;
    uint8_t *blocks[DLQ_MAX_BLOCKS]; /* aligned for the model */
    const int8_t *offsets;           /* of each layer in this pass, or NULL */
    int8_t *marks;                   /* where there are offsets */
} dlq_memory;

static inline const dlq_layer *dlq_layer_at(const dlq_file *file, uint32_t number)
{
    return DLQ_IN(file, dlq_layer, layers) + number;
}

static inline const dlq_operand *dlq_operands_of(const dlq_file *file, const dlq_layer *layer)
{
    return DLQ_AT(dlq_operand, file, layer->operands);
}

static inline const void *dlq_params_of(const dlq_model *model, const dlq_layer *layer)
{
    return DLQ_AT(void, DLQ_UNLIKELY(layer->flags & DLQ_FAST) ? model->fast : model->file,
                  layer->params);
}

static inline dlq_file *dlq_copy_in(const dlq_context *context)
{
    return (dlq_file *)(void *)((uint8_t *)context->copy +
                                -(uintptr_t)context->copy % DLQ_FILE_ALIGNMENT);
}

static inline void dlq_locate(dlq_rows *rows, const dlq_memory *m, const dlq_operand *operand)
{
    const void *data;
    if (DLQ_LIKELY(operand->home == DLQ_IN_ARENA))
        data = DLQ_LIKELY(m->is_one_piece) ? m->blocks[0] + operand->offset
                                           : m->blocks[operand->block] + operand->block_offset;
    else if (operand->home == DLQ_IN_OUTPUT)
        data = m->outputs[operand->index];
    else if (operand->home == DLQ_IN_INPUT)
        data = m->inputs[operand->index];
    else
        data = DLQ_AT(void, operand->home == DLQ_IN_STATE ? (const void *)m->state : m->model->file,
                      operand->offset);
    rows->data = (uint8_t *)(uintptr_t)data; /* kernels only read inputs and constants */
    rows->row_bytes = operand->row_bytes, rows->count = operand->row_count;
}

/* What a step wrote: the first `length` values of some rows. */
typedef struct {
    dlq_rows rows;
    int32_t first, end, length;
} dlq_written;

dlq_written dlq_written_in(const dlq_rows *out, const dlq_layer *layer, const dlq_step *step);

/* Saturation lets an inference go on, so that its outputs are written. */
static inline int dlq_goes_on(dlq_status status)
{
    return status == DLQ_OK || status == DLQ_ERROR_SATURATED;
}

/* One pass. It sets the mark of each layer that saturates, after clearing all at the first. */
dlq_status dlq_run_steps(const dlq_model *model, dlq_context *context, const dlq_memory *m,
                         const dlq_frame *frame);

/* A byte for each layer, and then its offset. They end the arena's first block. */
int8_t *dlq_marks(const dlq_file *file, const dlq_context *context);

/* Whether an input is so small throughout that it should get a finer exponent. */
int dlq_is_quiet(const dlq_file *file, const dlq_memory *m, uint32_t input);

/* Makes the passes with offsets. `status` is that of the pass without any: DLQ_ERROR_SATURATED, or
 * else DLQ_ERROR_INPUT_RANGE if the inputs or the state need offsets from the start. */
dlq_status dlq_run_shifted(const dlq_model *model, dlq_context *context, dlq_memory *m,
                           const dlq_frame *frame, dlq_status status);

/* A usual input shows by its first value that it is not quiet. */
static inline int dlq_may_be_quiet(const dlq_port *port, const float *values)
{
    return !dlq_is_within(port->quiet_below, 0) && dlq_is_within(*values, port->quiet_below);
}

/* All the passes that an inference needs. */
static inline dlq_status dlq_run_passes(const dlq_model *model, dlq_context *context, dlq_memory *m,
                                        const dlq_frame *frame, int needs_offsets)
{
    const dlq_file *file = model->file;
    const dlq_port *port = DLQ_IN(file, dlq_port, ports);
    for (uint32_t i = 0; i < file->input_count; i++, port++)
        if (DLQ_UNLIKELY(dlq_may_be_quiet(port, m->inputs[i])))
            needs_offsets |= dlq_is_quiet(file, m, i);
    const dlq_status status = DLQ_UNLIKELY(needs_offsets) ? DLQ_ERROR_INPUT_RANGE
                                                          : dlq_run_steps(model, context, m, frame);
    return DLQ_LIKELY(status == DLQ_OK) ? status
                                        : dlq_run_shifted(model, context, m, frame, status);
}

/* Turns a copy of a layer into what runs at these offsets. */
void dlq_shift_layer(const dlq_model *model, dlq_layer *layer, const int8_t *offsets,
                     int32_t number, dlq_shifts *shifts);

/* A layer's mark is the most bits that its values took in this pass, or else this. */
#define DLQ_CUT 16
void dlq_note_bits(const dlq_file *file, const dlq_step *step, const dlq_rows *rows, int8_t *mark);

/* As dlq_run, up to the steps that only write a detector's floats. `m` then tells where all lies.
 */
dlq_status dlq_run_network(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                           int32_t step_count, dlq_memory *m);

#endif
