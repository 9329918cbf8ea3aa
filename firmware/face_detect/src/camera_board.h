/* The camera: its pins on each board, and which way up it is. */
#ifndef CAMERA_BOARD_H
#define CAMERA_BOARD_H

#include "dlq.h"

/* The detector finds no face that is upside down. If yours are, set CAMERA_UPSIDE_DOWN to 1.
 * An OV3660, which starts flipped, is turned upright without it. */
#ifndef CAMERA_UPSIDE_DOWN
#define CAMERA_UPSIDE_DOWN 0
#endif
#ifndef CAMERA_MIRRORED
#define CAMERA_MIRRORED 0
#endif

/* With 1, the camera captures JPEG at 640x480, as most projects do, and the driver's decoder scales
 * that down. Otherwise it captures raw pixels, which saves the time of decoding. */
#ifndef CAMERA_JPEG
#define CAMERA_JPEG 0
#endif

/* Returns 0 if it does not answer. */
int camera_start(void);

/* Gives an RGB565 frame of 160x120, and NULL; or else what went wrong. The pixels stay until
 * camera_give_back, which follows each call. */
const char *camera_take(dlq_frame *frame);
void camera_give_back(void);

#endif
