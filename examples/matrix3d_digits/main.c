/* Draws a seven, and reads it. */
#include <stdio.h>

#include "digit_network.h"

int main(void)
{
    static uint8_t pixels[DIGIT_SIDE][DIGIT_SIDE];
    for (int thick = 0; thick < 3; thick++) {
        for (int x = 7; x < 21; x++) pixels[6 + thick][x] = 255;
        for (int y = 8; y < 24; y++) pixels[y][22 - y / 2 + thick] = 255;
    }

    float scores[DIGIT_CLASSES];
    int digit = classify_digit(&pixels[0][0], scores);
    if (digit < 0) return puts("out of memory"), 1;
    printf("digit %d, %d%% sure\n", digit, (int)(100 * scores[digit]));
    return 0;
}
