/* What recogniser.py calls, beside the gallery's own functions. */
#include <stdlib.h>
#include <string.h>

#include "face_recognise.h"

enum { MOST_FACES = 64 };

typedef struct {
    dlq_context detector, embedder;
    dlq_frame frame;
    face_crop crop;
    face_box faces[MOST_FACES];
} session;

void host_sizes(size_t *sizes)
{
    sizes[0] = sizeof(session), sizes[1] = sizeof(face_gallery), sizes[2] = FACE_EMBEDDING_SIZE;
}

static const char *error_of(dlq_status status) { return status ? dlq_status_text(status) : NULL; }

const char *host_open(session *s)
{
    dlq_status status = dlq_arena_alloc(&s->detector, &yunet_model);
    if (status == DLQ_OK) status = dlq_arena_alloc(&s->embedder, &embedder_model);
    s->detector.helper = s->embedder.helper = dlq_helper_create();
    return error_of(status);
}

void host_close(session *s)
{
    dlq_helper_destroy(s->detector.helper);
    dlq_arena_free(&s->detector), dlq_arena_free(&s->embedder);
}

/* The pixels must stay for host_embed. */
const char *host_find(session *s, const void *pixels, size_t bytes, int width, int height,
                      int format, int *count)
{
    s->frame = dlq_frame_of(pixels, bytes, width, height, (dlq_pixel_format)format);
    return error_of(
        yunet_detect(&s->detector, &s->frame, FACE_MIN_SCORE, s->faces, MOST_FACES, count));
}

/* The score, the box and the landmarks. */
void host_face(const session *s, int number, float *row)
{
    memcpy(row, &s->faces[number], 5 * sizeof *row);
    memcpy(row + 5, s->faces[number].landmarks, sizeof s->faces->landmarks);
}

int host_is_near_enough(const session *s, int number)
{
    return face_is_near_enough(&s->faces[number]);
}

const char *host_embed(session *s, int number, face_embedding *embedding)
{
    face_box *face = &s->faces[number];
    dlq_status status = face_level(&s->detector, &s->frame, face, &s->crop);
    if (status == DLQ_OK) status = face_embed(&s->embedder, &s->frame, face, &s->crop, embedding);
    return error_of(status);
}

/* NULL after the last. A person begins with their name. */
const face_person *host_person(const face_gallery *gallery, unsigned number, unsigned *photos)
{
    if (number >= gallery->header.count) return NULL;
    *photos = gallery->people[number].photos;
    return &gallery->people[number];
}

const char *host_embedder_of(const face_gallery *gallery) { return gallery->header.embedder; }
