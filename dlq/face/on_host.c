/* What detector.py calls. */
#include <stdlib.h>

#include "face_detect.h"

int host_most_faces(void) { return FACE_CELLS; }

const char *host_detect(const void *rgb565, int width, int height, float min_score, void *faces,
                        int *count)
{
    dlq_frame frame = dlq_frame_of(rgb565, (size_t)(2 * width * height), width, height, DLQ_RGB565);
    dlq_context context;
    face_outputs *outputs = malloc(sizeof *outputs);
    dlq_status status = dlq_arena_alloc(&context, &yunet_model);
    if (status == DLQ_OK)
        status = face_detect(&context, outputs, &frame, min_score, faces, FACE_CELLS, count);
    dlq_arena_free(&context);
    free(outputs);
    return status == DLQ_OK ? NULL : dlq_status_text(status);
}
