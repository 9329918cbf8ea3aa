/* Runs a detector up to its last int16 tensors, and decodes them where they lie in the arena. */
#include "dlq_detect.h"

dlq_status dlq_detect(const dlq_model *model, const dlq_head *head, dlq_context *context,
                      const dlq_frame *frame, float min_score, void *boxes, int capacity,
                      int *count)
{
    if (count) *count = 0;
    if (!frame || !boxes || !count) return DLQ_ERROR_ARGUMENT;
    dlq_model network = *model;
    network.step_count = (uint32_t)head->step_count, network.output_count = 0;
    const float *const no_input = NULL;
    float *const no_output = NULL;
    const dlq_status status = dlq_run(&network, context, frame, &no_input, &no_output);
    if (status != DLQ_OK) return status;

    const void *parts[DLQ_MOST_HEAD_PARTS];
    for (int32_t i = 0; i < head->part_count; i++)
        parts[i] = dlq_in_arena(model, context, model->layers[head->parts[i].layer].operands);
    const dlq_placement placed =
        dlq_place(frame, head->fit, model->image_width, model->image_height);
    *count =
        dlq_decode(head, parts, dlq_offsets(model, context), &placed, min_score, boxes, capacity);
    return DLQ_OK;
}
