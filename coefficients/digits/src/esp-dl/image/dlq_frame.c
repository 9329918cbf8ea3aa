/* Checks frames, places them on a model's input, and decodes their pixels. */
#include <string.h>

#include "../q16/dlq_fixed.h"
#include "dlq_image.h"

dlq_frame dlq_frame_of(const void *pixels, size_t bytes, int32_t width, int32_t height,
                       dlq_pixel_format format)
{
    dlq_frame frame = {pixels, bytes, width, height, format, {0, 0, 0, 0}};
    return frame;
}

static inline int32_t bytes_per_pixel(dlq_pixel_format format)
{
    return format == DLQ_GRAY ? 1 : format == DLQ_RGB888 || format == DLQ_BGR888 ? 3 : 2;
}

static inline int is_cropped(const dlq_frame *frame)
{
    return frame->crop.x || frame->crop.y || frame->crop.width || frame->crop.height;
}

/* Three bytes could be pixels. With the marker's name they are not. */
static int is_jpeg(const dlq_frame *frame)
{
    return frame->bytes >= 10 && !memcmp(frame->pixels, "\xff\xd8\xff", 3) &&
           (!memcmp(frame->pixels + 6, "JFIF", 4) || !memcmp(frame->pixels + 6, "Exif", 4));
}

static int lies_within(int32_t start, int32_t size, int32_t limit)
{
    return start >= 0 && size > 0 && size <= limit && start <= limit - size;
}

dlq_status dlq_check_frame(const dlq_frame *frame)
{
    if (!frame || !frame->pixels) return DLQ_ERROR_ARGUMENT;
    if ((unsigned)frame->format > DLQ_GRAY || !lies_within(0, frame->width, DLQ_MAX_FRAME_SIDE) ||
        !lies_within(0, frame->height, DLQ_MAX_FRAME_SIDE))
        return DLQ_ERROR_FRAME;
    if (frame->bytes != (size_t)(frame->width * frame->height * bytes_per_pixel(frame->format)) ||
        (frame->format == DLQ_YUV422 && frame->width % 2) || is_jpeg(frame))
        return DLQ_ERROR_FRAME;
    if (is_cropped(frame) && !(lies_within(frame->crop.x, frame->crop.width, frame->width) &&
                               lies_within(frame->crop.y, frame->crop.height, frame->height)))
        return DLQ_ERROR_FRAME;
    return DLQ_OK;
}

static inline int32_t scaled(int32_t size, int32_t times, int32_t over)
{
    return dlq_max(1, (size * times + over / 2) / over);
}

dlq_placement dlq_place(const dlq_frame *frame, dlq_fit fit, int32_t width, int32_t height)
{
    dlq_placement placed = {{0, 0, frame->width, frame->height}, width, height, 0, 0};
    dlq_rect *source = &placed.source;
    if (is_cropped(frame)) *source = frame->crop;

    int is_wider = source->width * height > width * source->height;
    int is_whole = fit == DLQ_FIT_PAD || fit == DLQ_FIT_LETTERBOX;
    if (is_whole && is_wider) {
        placed.height = scaled(source->height, width, source->width);
    } else if (is_whole) {
        placed.width = scaled(source->width, height, source->height);
    } else if (fit == DLQ_FIT_CROP && is_wider) {
        int32_t kept = scaled(source->height, width, height);
        source->x += (source->width - kept) / 2, source->width = kept;
    } else if (fit == DLQ_FIT_CROP) {
        int32_t kept = scaled(source->width, height, width);
        source->y += (source->height - kept) / 2, source->height = kept;
    }
    if (fit == DLQ_FIT_LETTERBOX)
        placed.left = (width - placed.width) / 2, placed.top = (height - placed.height) / 2;
    return placed;
}

static inline void decode_rgb565(const uint8_t *high, const uint8_t *low, int32_t count,
                                 uint8_t *rgb)
{
    for (int32_t i = 0; i < count; i++, rgb += 3) {
        uint32_t first = high[2 * i], second = low[2 * i];
        uint32_t green = (first & 7) << 3 | second >> 5, blue = second & 31;
        rgb[0] = (uint8_t)((first & 0xf8) | first >> 5);
        rgb[1] = (uint8_t)(green << 2 | green >> 4);
        rgb[2] = (uint8_t)(blue << 3 | blue >> 2);
    }
}

static inline uint8_t level_of(int32_t times_256)
{
    return (uint8_t)dlq_clamp(dlq_round_shift(times_256, 8), 0, 255);
}

static inline void decode_yuv422(const uint8_t *row, int32_t x, int32_t count, uint8_t *rgb)
{
    for (int32_t i = x; i < x + count; i++, rgb += 3) {
        const uint8_t *pair = row + i / 2 * 4;
        int32_t luma = 298 * (row[2 * i] - 16), u = pair[1] - 128, v = pair[3] - 128;
        rgb[0] = level_of(luma + 409 * v);
        rgb[1] = level_of(luma - 100 * u - 208 * v);
        rgb[2] = level_of(luma + 516 * u);
    }
}

void DLQ_HOT(dlq_decode_pixels)(const dlq_frame *frame, int32_t y, int32_t x, int32_t count,
                                uint8_t *rgb)
{
    int32_t size = bytes_per_pixel(frame->format);
    const uint8_t *row = frame->pixels + y * frame->width * size, *in = row + x * size;
    if (frame->format == DLQ_YUV422) {
        decode_yuv422(row, x, count, rgb);
    } else if (size == 2) {
        int is_swapped = frame->format == DLQ_RGB565_LE;
        decode_rgb565(in + is_swapped, in + !is_swapped, count, rgb);
    } else {
        int32_t red = frame->format == DLQ_BGR888 ? 2 : 0, green = size / 2, blue = size - 1 - red;
        for (int32_t i = 0; i < count; i++, in += size, rgb += 3) {
            uint8_t r = in[red], g = in[green], b = in[blue];
            rgb[0] = r, rgb[1] = g, rgb[2] = b;
        }
    }
}
