#include "dlq_state.h"

#include <string.h>

static inline int has_room(const dlq_model *model, const dlq_context *context)
{
    return context->state && (uintptr_t)context->state % 4 == 0 &&
           context->state_bytes >= model->state_bytes;
}

static inline dlq_ring *ring_at(void *state, const dlq_ring_place *place)
{
    return (dlq_ring *)(void *)((uint8_t *)state + place->offset);
}

static inline uint32_t mark_of(const dlq_model *model) { return model->id | 1; }

dlq_status dlq_reset(const dlq_model *model, dlq_context *context)
{
    if (!model || !context) return DLQ_ERROR_ARGUMENT;
    if (!model->state_bytes) return DLQ_OK;
    if (!has_room(model, context)) return DLQ_ERROR_STATE;
    memset(context->state, 0, model->state_bytes);
    return DLQ_OK;
}

int dlq_state_is_usable(const dlq_model *model, const dlq_context *context)
{
    if (!has_room(model, context)) return 0;
    for (const dlq_ring_place *p = model->rings; p < model->rings + model->ring_count; p++)
        if ((uint32_t)ring_at(context->state, p)->newest >= (uint32_t)p->slots) return 0;
    uint32_t mark = *(const uint32_t *)context->state;
    return mark == 0 || mark == mark_of(model);
}

void dlq_state_advance(const dlq_model *model, void *state)
{
    *(uint32_t *)state = mark_of(model);
    for (const dlq_ring_place *p = model->rings; p < model->rings + model->ring_count; p++) {
        dlq_ring *ring = ring_at(state, p);
        if (++ring->newest == p->slots) ring->newest = 0;
    }
}
