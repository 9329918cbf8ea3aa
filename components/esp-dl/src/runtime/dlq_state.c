/* The memory in which a model keeps its state. */
#include <string.h>

#include "dlq_passes.h"

static inline int has_room(const dlq_file *file, const dlq_context *context)
{
    return context->state && (uintptr_t)context->state % 4 == 0 &&
           context->state_bytes >= file->state_bytes;
}

static inline dlq_ring *ring_at(void *state, const dlq_ring_place *place)
{
    return (dlq_ring *)(void *)((uint8_t *)state + place->offset);
}

static inline uint32_t mark_of(const dlq_file *file) { return file->id | 1; }

DLQ_SMALL dlq_status dlq_reset(const dlq_model *model, dlq_context *context)
{
    if (!model || !context) return DLQ_ERROR_ARGUMENT;
    const dlq_file *file = model->file;
    if (!file) return DLQ_ERROR_MODEL;
    if (!file->state_bytes) return DLQ_OK;
    if (!has_room(file, context)) return DLQ_ERROR_STATE;
    memset(context->state, 0, file->state_bytes);
    return DLQ_OK;
}

/* Whether it is large enough, and either reset or this model's own. */
static inline int is_usable(const dlq_file *file, const dlq_context *context)
{
    if (!has_room(file, context)) return 0;
    const dlq_ring_place *rings = DLQ_IN(file, dlq_ring_place, rings);
    for (const dlq_ring_place *p = rings; p < rings + file->ring_count; p++)
        if ((uint32_t)ring_at(context->state, p)->newest >= (uint32_t)p->slots) return 0;
    const dlq_state_header *header = context->state;
    return (header->owner == 0 || header->owner == mark_of(file)) &&
           header->saturated_layer < file->layer_count;
}

/* What was newest becomes the past, unless the step was refused. Returns the step's status, which
 * is DLQ_ERROR_SATURATED for as long as the state holds a value that was cut off. */
static inline dlq_status end_step(const dlq_file *file, dlq_context *context, dlq_status status)
{
    dlq_state_header *header = context->state;
    const int has_outputs = dlq_goes_on(status);
    header->owner = mark_of(file), header->has_offsets = 0;
    const dlq_ring_place *rings = DLQ_IN(file, dlq_ring_place, rings);
    for (const dlq_ring_place *p = rings; p < rings + file->ring_count; p++) {
        dlq_ring *ring = ring_at(header, p);
        if (has_outputs && ++ring->newest == p->slots) ring->newest = 0;
        if (DLQ_LIKELY(!context->is_shifted)) continue;
        *dlq_slot_offset(ring, ring->newest) = 0; /* as the usual kernel will write it */
        for (int32_t slot = 0; slot < p->slots; slot++)
            header->has_offsets |= *dlq_slot_offset(ring, slot) != 0;
    }
    if (status == DLQ_ERROR_SATURATED) {
        header->wrong_steps = file->memory_steps;
        header->saturated_layer = (uint16_t)context->saturated_layer;
    } else if (has_outputs && header->wrong_steps) {
        header->wrong_steps -= header->wrong_steps != DLQ_FOR_EVER;
        context->saturated_layer = header->saturated_layer, status = DLQ_ERROR_SATURATED;
    }
    return status;
}

dlq_status dlq_run_with_state(const dlq_model *model, dlq_context *context, dlq_memory *m,
                              const dlq_frame *frame)
{
    const dlq_file *file = model->file;
    if (!is_usable(file, context)) return DLQ_ERROR_STATE;
    m->state = context->state;
    const int has_offsets = ((const dlq_state_header *)context->state)->has_offsets;
    return end_step(file, context, dlq_run_passes(model, context, m, frame, has_offsets));
}
