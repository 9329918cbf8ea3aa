/* An I2S microphone such as the INMP441. platformio.ini names its pins. */
#ifndef MICROPHONE_H
#define MICROPHONE_H

#include <stddef.h>
#include <stdint.h>

/* Such microphones give speech at a metre's distance only the lowest 6 of 16 bits. */
#ifndef MICROPHONE_GAIN
#define MICROPHONE_GAIN 4
#endif

enum { MICROPHONE_PIECE = 320 }; /* samples */

/* Returns 0 if the driver refuses. */
int microphone_start(uint32_t rate);

/* Waits for up to MICROPHONE_PIECE samples, and returns their number: 0 after a second without. */
size_t microphone_read(int16_t *pcm);

/* Whether samples were lost since the last call, because the reader fell behind. */
int microphone_overran(void);

#endif
