/* Runs a detector up to its last int16 tensors, and decodes them where they lie in the arena. */
#include "dlq_detect.h"

#include "../runtime/dlq_passes.h"

dlq_status dlq_detect_into(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                           float min_score, const dlq_box_room *room, int *count)
{
    if (count) *count = 0;
    if (!model || !context || !frame || !room->boxes || !count) return DLQ_ERROR_ARGUMENT;
    const dlq_file *file = model->file;
    if (!file || !file->head) return DLQ_ERROR_MODEL;
    const dlq_head *head = DLQ_IN(file, dlq_head, head);
    dlq_memory m;
    const dlq_status status = dlq_run_network(model, context, frame, head->step_count, &m);
    if (status != DLQ_OK) return status;

    const void *parts[DLQ_MOST_HEAD_PARTS];
    for (int32_t i = 0; i < head->part_count; i++) {
        const int32_t layer = DLQ_AT(dlq_head_part, head, head->parts)[i].layer;
        dlq_rows rows;
        dlq_locate(&rows, &m, dlq_operands_of(file, dlq_layer_at(file, (uint32_t)layer)));
        parts[i] = rows.data;
    }
    const dlq_placement placed = dlq_place(frame, head->fit, file->image_width, file->image_height);
    *count = dlq_decode(head, parts, m.offsets, &placed, min_score, room);
    return DLQ_OK;
}

dlq_status dlq_detect(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                      float min_score, dlq_box *boxes, dlq_point *landmarks, int capacity,
                      int *count)
{
    const size_t points = (size_t)dlq_describe(model).landmark_count;
    const dlq_box_room room = {boxes, landmarks, sizeof *boxes, points * sizeof *landmarks,
                               capacity};
    return dlq_detect_into(model, context, frame, min_score, &room, count);
}
