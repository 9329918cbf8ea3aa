/* The demo's digit network, written by hand with the matrix3d API. */
#ifndef DIGIT_NETWORK_H
#define DIGIT_NETWORK_H

#include <stdint.h>

enum { DIGIT_SIDE = 28, DIGIT_CLASSES = 10 };

/* Takes a white digit on black, row by row. Gives the likeliest class, or -1 if memory ran out. */
int classify_digit(const uint8_t *pixels, float scores[DIGIT_CLASSES]);

#endif
