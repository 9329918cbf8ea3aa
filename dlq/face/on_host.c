/* What detector.py calls. It also builds with the libraries that dlq 0.1 wrote. */
#include <stdlib.h>
#include <string.h>

#include "face_detect.h"

enum { FLOATS_IN_FACE = 5 + 2 * FACE_LANDMARKS };

int host_most_faces(void) { return FACE_CELLS; }

const char *host_detect(const void *rgb565, int width, int height, float min_score, float *rows,
                        int *count)
{
    dlq_frame frame = dlq_frame_of(rgb565, (size_t)(2 * width * height), width, height, DLQ_RGB565);
    dlq_context context;
    face_outputs *outputs = malloc(sizeof *outputs);
    face_box *faces = malloc(FACE_CELLS * sizeof *faces);
    dlq_status status = dlq_arena_alloc(&context, &yunet_model);
    if (status == DLQ_OK)
        status = face_detect(&context, outputs, &frame, min_score, faces, FACE_CELLS, count);
    for (int i = 0; status == DLQ_OK && i < *count; i++)
        memcpy(rows + i * FLOATS_IN_FACE, faces + i, FLOATS_IN_FACE * sizeof *rows);
    dlq_arena_free(&context);
    free(faces), free(outputs);
    return status == DLQ_OK ? NULL : dlq_status_text(status);
}
