/* Finds faces in a camera frame with YuNet. `dlq face setup` puts this beside the model. */
#ifndef FACE_DETECT_H
#define FACE_DETECT_H

#include "yunet.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FACE_MIN_SCORE YUNET_MIN_SCORE /* 0.6 */

/* Left and right are the picture's. */
enum {
    FACE_LEFT_EYE,
    FACE_RIGHT_EYE,
    FACE_NOSE,
    FACE_MOUTH_LEFT,
    FACE_MOUTH_RIGHT,
    FACE_LANDMARKS
};

typedef dlq_point face_point;

/* score, x, y, width, height and landmarks, in the frame's pixels. A face at the edge reaches
 * outside the frame. */
typedef yunet_box face_box;

/* No frame gives more faces. */
#define FACE_CELLS (YUNET_OUTPUT_CLS_8_SIZE + YUNET_OUTPUT_CLS_16_SIZE + YUNET_OUTPUT_CLS_32_SIZE)

#ifdef __cplusplus
}
#endif
#endif
