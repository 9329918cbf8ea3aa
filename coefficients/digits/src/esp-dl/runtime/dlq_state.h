/* The memory in which a model keeps its state. */
#ifndef DLQ_STATE_H
#define DLQ_STATE_H

#include "dlq_model.h"

/* Whether it is large enough, and either reset or this model's own. */
int dlq_state_is_usable(const dlq_model *model, const dlq_context *context);

/* After a step: what was newest becomes the past. */
void dlq_state_advance(const dlq_model *model, void *state);

#endif
