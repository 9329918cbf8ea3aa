/* The camera: its pins on each board, and which way up it is. */
#ifndef CAMERA_BOARD_H
#define CAMERA_BOARD_H

#include "esp_camera.h"

/* The detector finds no face that is upside down. If yours are, set CAMERA_UPSIDE_DOWN to 1.
 * An OV3660, which starts flipped, is turned upright without it. */
#ifndef CAMERA_UPSIDE_DOWN
#define CAMERA_UPSIDE_DOWN 0
#endif
#ifndef CAMERA_MIRRORED
#define CAMERA_MIRRORED 0
#endif

/* Starts it with RGB565 frames of 160x120. Returns 0 if it does not answer. */
int camera_start(void);

#endif
