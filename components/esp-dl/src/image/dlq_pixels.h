/* What the image code shares. Words are taken to be little-endian, as on every ESP32. */
#ifndef DLQ_PIXELS_H
#define DLQ_PIXELS_H

#include "../q16/dlq_fixed.h"
#include "dlq_image.h"

/* The levels of two pixels. Each is in one half of a word, and the first in the low half. */
typedef struct {
    uint32_t red, green, blue;
} dlq_pixel_pair;

#define DLQ_IN_BOTH(bits) (UINT32_C(0x10001) * (bits))

/* Two masks serve all three colours. A compiler that knew them would make five, and spill. */
typedef struct {
    uint32_t top_five, low_three;
} dlq_rgb565_masks;

static inline dlq_rgb565_masks dlq_masks_of_rgb565(void)
{
    uint32_t top_five = DLQ_IN_BOTH(0xf8), low_three = DLQ_IN_BOTH(7);
    DLQ_OPAQUE(top_five);
    DLQ_OPAQUE(low_three);
    return (dlq_rgb565_masks){top_five, low_three};
}

DLQ_INLINE dlq_pixel_pair dlq_rgb565_pair(uint32_t word, dlq_rgb565_masks masks, int is_swapped)
{
    uint32_t five = masks.top_five, three = masks.low_three;
    uint32_t high = is_swapped ? word >> 8 : word, low = is_swapped ? word << 3 : word >> 5;
    uint32_t upper_green = high & three,
             lower_green = (is_swapped ? word >> 5 : word >> 13) & three;
    dlq_pixel_pair pair = {(high & five) + (high >> 5 & three),
                           (upper_green * 8 + lower_green) * 4 + (upper_green >> 1 & three),
                           (low & five) + (low >> 5 & three)};
    return pair;
}

static inline int32_t dlq_bytes_per_pixel(dlq_pixel_format format)
{
    return format == DLQ_GRAY ? 1 : format == DLQ_RGB888 || format == DLQ_BGR888 ? 3 : 2;
}

static inline int32_t dlq_common_divisor(int32_t a, int32_t b)
{
    for (int32_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* Writes `count` resized pixels from (x, y) as RGB888. Each is the exact mean of its area.
 * It also writes over the three bytes before `rgb`. */
void dlq_average_areas(const dlq_frame *frame, const dlq_placement *placed, int32_t y, int32_t x,
                       int32_t count, uint8_t *rgb);

#endif
