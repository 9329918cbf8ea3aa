/* From a detected face to the numbers that stand for its person. face_gallery.h compares those.
 * A photo of a person passes as that person. */
#ifndef FACE_RECOGNISE_H
#define FACE_RECOGNISE_H

#include "embedder.h"
#include "face_detect.h"
#include "face_gallery.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FACE_CROP_SIDE 112  /* of the embedder's input */
#define FACE_LEVEL_SIDE 128 /* of the picture in which a face is detected again */
#define FACE_LEAST_WIDTH 20 /* in pixels: a smaller face says too little about its person */

/* By its width in whole pixels, as it is reported. */
static inline int face_is_near_enough(const face_box *face)
{
    return face->width >= FACE_LEAST_WIDTH - 0.5f;
}

/* Room for one picture of a face, as RGB888. */
typedef struct {
    uint8_t rgb[3 * FACE_LEVEL_SIDE * FACE_LEVEL_SIDE];
} face_crop;

/* Improves a face's landmarks, which follow only part of a tilt of the head. It turns the face
 * upright and detects it again, up to three times. `detector` is the context of yunet_model. */
dlq_status face_level(dlq_context *detector, const dlq_frame *frame, face_box *face,
                      face_crop *crop);

/* Turns, scales and cuts the frame so that the landmarks lie where embedders expect them. That
 * fills the start of `crop` with FACE_CROP_SIDE rows of FACE_CROP_SIDE pixels. */
dlq_status face_align(const dlq_frame *frame, const face_box *face, face_crop *crop);

/* Aligns the face and runs the embedder, whose context this is. */
dlq_status face_embed(dlq_context *embedder, const dlq_frame *frame, const face_box *face,
                      face_crop *crop, face_embedding *embedding);

#ifdef __cplusplus
}
#endif
#endif
