/* Resizes and normalises a frame a few pixels at a time, so that no copy of it exists. */
#include "dlq_pixels.h"

enum { BATCH = 32 }; /* pixels on the stack */

/* Two pixels at a time fill each other's load stalls. */
DLQ_INLINE void normalise_pairs(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                                const int16_t *second, const int16_t *third, int16_t *out, int red)
{
    for (; pairs > 0; pairs--, rgb += 6, out += 6) {
        int16_t a = first[rgb[red]], b = second[rgb[1]], c = third[rgb[2 - red]];
        int16_t d = first[rgb[3 + red]], e = second[rgb[4]], f = third[rgb[5 - red]];
        out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f;
    }
}

static void DLQ_HOT(dlq_normalise_as_rgb)(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                                          const int16_t *second, const int16_t *third, int16_t *out)
{
    normalise_pairs(rgb, pairs, first, second, third, out, 0);
}

static void DLQ_HOT(dlq_normalise_as_bgr)(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                                          const int16_t *second, const int16_t *third, int16_t *out)
{
    normalise_pairs(rgb, pairs, first, second, third, out, 2);
}

/* Reads pixels `step` bytes apart: 3, or 0 to repeat one. */
static void DLQ_HOT(dlq_normalise)(const dlq_read_image_params *image, const int16_t *first,
                                   const uint8_t *rgb, int32_t step, int32_t count, int16_t *out)
{
    if (image->color == DLQ_COLOR_GRAY) {
        for (int32_t i = 0; i < count; i++, rgb += step)
            out[i] = first[dlq_round_shift(77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2], 8)];
        return;
    }
    const int16_t *second = first + image->levels_step, *third = second + image->levels_step;
    int is_bgr = image->color == DLQ_COLOR_BGR;
    if (step && count >= 4) {
        (is_bgr ? dlq_normalise_as_bgr : dlq_normalise_as_rgb)(rgb, count / 2, first, second, third,
                                                               out);
        rgb += 3 * (count & ~1), out += 3 * (count & ~1), count %= 2;
    }
    const int16_t *reds = is_bgr ? third : first, *blues = is_bgr ? first : third;
    int16_t *red_out = out + 2 * is_bgr, *blue_out = out + 2 * !is_bgr;
    for (int32_t i = 0; i < count; i++, rgb += step) {
        int16_t red = reds[rgb[0]], green = second[rgb[1]], blue = blues[rgb[2]];
        red_out[3 * i] = red, out[3 * i + 1] = green, blue_out[3 * i] = blue;
    }
}

DLQ_SMALL dlq_status dlq_read_image(const void *params, const dlq_job *job)
{
    const dlq_read_image_params *image = params;
    const dlq_frame *frame = job->frame;
    if (!frame) return dlq_quantize(&image->floats, job);

    const dlq_placement placed = dlq_place(frame, image->fit, image->width, image->height);
    const dlq_rect *source = &placed.source;
    int is_resized = source->width != placed.width || source->height != placed.height;
    const int16_t *levels = DLQ_TABLE(int16_t, job, image->levels);
    int32_t channels = image->floats.map.channels;
    uint8_t room[3 * (1 + BATCH)], *const rgb = room + 3;
    const uint8_t margin[] = {(uint8_t)image->fill, (uint8_t)image->fill, (uint8_t)image->fill};
    /* Here x and y count from the picture's corner. */
    const int32_t first = job->x.begin - placed.left, last = job->x.end - placed.left;
    for (int32_t y = job->y.begin - placed.top; y < job->y.end - placed.top; y++) {
        int16_t *out = (int16_t *)dlq_row(&job->out, y + placed.top) + placed.left * channels;
        int32_t x = dlq_max(first, dlq_min(last, 0));
        int32_t end = y >= 0 && y < placed.height ? dlq_min(last, placed.width) : x;
        if (first < x) dlq_normalise(image, levels, margin, 0, x - first, out + first * channels);
        while (x < end) {
            int32_t count = dlq_min(BATCH, end - x);
            const uint8_t *pixels = rgb;
            if (!is_resized && frame->format == DLQ_GRAY && channels == 1) {
                pixels = frame->pixels + (source->y + y) * frame->width + source->x;
                for (; x < end; x++) out[x] = levels[pixels[x]];
                break;
            }
            if (is_resized) {
                dlq_average_areas(frame, &placed, y, x, count, rgb);
            } else if (frame->format == DLQ_RGB888) {
                pixels = frame->pixels + 3 * ((source->y + y) * frame->width + source->x + x);
                count = end - x;
            } else {
                dlq_decode_pixels(frame, source->y + y, source->x + x, count, rgb);
            }
            dlq_normalise(image, levels, pixels, 3, count, out + x * channels);
            x += count;
        }
        if (x < last) dlq_normalise(image, levels, margin, 0, last - x, out + x * channels);
    }
    return DLQ_OK;
}
