/* Checks frames, places them on a model's input, and decodes their pixels. */
#include "dlq_pixels.h"

dlq_frame dlq_frame_of(const void *pixels, size_t bytes, int32_t width, int32_t height,
                       dlq_pixel_format format)
{
    dlq_frame frame = {pixels, bytes, width, height, format, {0, 0, 0, 0}};
    return frame;
}

static inline int is_cropped(const dlq_frame *frame)
{
    return frame->crop.x || frame->crop.y || frame->crop.width || frame->crop.height;
}

/* Three bytes could be pixels. With the marker's name they are not. */
static int is_jpeg(const dlq_frame *frame)
{
    const uint8_t *p = frame->pixels;
    if (frame->bytes < 10 || p[0] != 0xff || p[1] != 0xd8 || p[2] != 0xff) return 0;
    const uint32_t name = (uint32_t)p[6] << 24 | p[7] << 16 | p[8] << 8 | p[9];
    return name == 0x4a464946 /* JFIF */ || name == 0x45786966 /* Exif */;
}

static int lies_within(int32_t start, int32_t size, int32_t limit)
{
    return start >= 0 && size > 0 && size <= limit && start <= limit - size;
}

DLQ_SMALL dlq_status dlq_check_frame(const dlq_frame *frame)
{
    if (!frame || !frame->pixels) return DLQ_ERROR_ARGUMENT;
    if ((unsigned)frame->format > DLQ_GRAY || !lies_within(0, frame->width, DLQ_MAX_FRAME_SIDE) ||
        !lies_within(0, frame->height, DLQ_MAX_FRAME_SIDE))
        return DLQ_ERROR_FRAME;
    if (frame->bytes !=
            (size_t)(frame->width * frame->height * dlq_bytes_per_pixel(frame->format)) ||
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

DLQ_SMALL dlq_placement dlq_place(const dlq_frame *frame, dlq_fit fit, int32_t width,
                                  int32_t height)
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

static inline void store_pixel(uint8_t *rgb, dlq_pixel_pair pair, int shift)
{
    rgb[0] = (uint8_t)(pair.red >> shift), rgb[1] = (uint8_t)(pair.green >> shift);
    rgb[2] = (uint8_t)(pair.blue >> shift);
}

DLQ_INLINE void decode_pairs(const uint8_t *in, int32_t pairs, uint8_t *rgb, int is_swapped)
{
    const dlq_rgb565_masks masks = dlq_masks_of_rgb565();
    for (; pairs > 0; pairs--, in += 4, rgb += 6) {
        dlq_pixel_pair pair =
            dlq_rgb565_pair(*(const dlq_word *)(const void *)in, masks, is_swapped);
        store_pixel(rgb, pair, 0), store_pixel(rgb + 3, pair, 16);
    }
}

static inline void decode_rgb565(const uint8_t *in, int32_t count, uint8_t *rgb, int is_swapped)
{
    const dlq_rgb565_masks masks = dlq_masks_of_rgb565();
    /* Beside a vector unit few pixels come this way. */
    int32_t done = DLQ_PIE_OR(1, (uintptr_t)in % 4) ? 0 : count & ~1;
    if (is_swapped)
        decode_pairs(in, done / 2, rgb, 1);
    else
        decode_pairs(in, done / 2, rgb, 0);
    const uint8_t *high = in + is_swapped, *low = in + !is_swapped;
    for (int32_t i = done; i < count; i++)
        store_pixel(rgb + 3 * i, dlq_rgb565_pair(high[2 * i] | (uint32_t)low[2 * i] << 8, masks, 0),
                    0);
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

DLQ_PIE_OR(DLQ_SMALL, )
void DLQ_APART(dlq_decode_pixels)(const dlq_frame *frame, int32_t y, int32_t x, int32_t count,
                                  uint8_t *rgb)
{
    int32_t size = dlq_bytes_per_pixel(frame->format);
    const uint8_t *row = frame->pixels + y * frame->width * size, *in = row + x * size;
    if (frame->format == DLQ_YUV422) {
        decode_yuv422(row, x, count, rgb);
    } else if (frame->format == DLQ_RGB565 || frame->format == DLQ_RGB565_LE) {
        decode_rgb565(in, count, rgb, frame->format == DLQ_RGB565_LE);
    } else {
        int32_t red = frame->format == DLQ_BGR888 ? 2 : 0, green = size / 2, blue = size - 1 - red;
        for (int32_t i = 0; i < count; i++, in += size, rgb += 3) {
            uint8_t r = in[red], g = in[green], b = in[blue];
            rgb[0] = r, rgb[1] = g, rgb[2] = b;
        }
    }
}
