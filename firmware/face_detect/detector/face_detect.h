/* Finds faces in a camera frame with YuNet. `dlq face setup` puts this beside the model. */
#ifndef FACE_DETECT_H
#define FACE_DETECT_H

#include "yunet.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FACE_MIN_SCORE 0.6f   /* a good `min_score` */
#define FACE_MAX_OVERLAP 0.3f /* boxes whose IoU is above this show the same face */

/* Left and right are the picture's. */
enum {
    FACE_LEFT_EYE,
    FACE_RIGHT_EYE,
    FACE_NOSE,
    FACE_MOUTH_LEFT,
    FACE_MOUTH_RIGHT,
    FACE_LANDMARKS
};

typedef struct {
    float x, y;
} face_point;

/* In the frame's pixels. A face at the edge reaches outside the frame. */
typedef struct {
    float score; /* 0..1 */
    float x, y, width, height;
    face_point landmarks[FACE_LANDMARKS];
} face_box;

#define FACE_CELLS (YUNET_OUTPUT_CLS_8_SIZE + YUNET_OUTPUT_CLS_16_SIZE + YUNET_OUTPUT_CLS_32_SIZE)

/* The model's outputs for the cells of strides 8, 16 and 32. Too large for a task's stack. */
typedef struct {
    float cls[FACE_CELLS], obj[FACE_CELLS];
    float bbox[4 * FACE_CELLS], kps[2 * FACE_LANDMARKS * FACE_CELLS];
} face_outputs;

/* Writes the best `capacity` faces, best first, and their number to `count`: 0 on an error.
 * `context` holds an arena for yunet_model. `outputs` is scratch. It allocates nothing. */
dlq_status face_detect(dlq_context *context, face_outputs *outputs, const dlq_frame *frame,
                       float min_score, face_box *faces, int capacity, int *count);

/* The part of face_detect after the model. It returns the count, and overwrites outputs->cls.
 * `frame` has passed dlq_check_frame. */
int face_decode(face_outputs *outputs, const dlq_frame *frame, float min_score, face_box *faces,
                int capacity);

#ifdef __cplusplus
}
#endif
#endif
