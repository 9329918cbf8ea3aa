/* Resizes and normalises a frame a few pixels at a time, so that no copy of it exists. */
#include "dlq_batch.h"
#include "dlq_pixels.h"

enum { BATCH = 32 }; /* pixels on the stack */

/* Two pixels at a time fill each other's load stalls. Their colours lie `apart`, and they `step`.
 */
DLQ_INLINE void normalise_pairs(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                                const int16_t *second, const int16_t *third, int16_t *out, int red,
                                int apart, int step)
{
    const int blue = 2 * apart - red;
    for (; pairs > 0; pairs--, rgb += 2 * step, out += 6) {
        int16_t a = first[rgb[red]], b = second[rgb[apart]], c = third[rgb[blue]];
        int16_t d = first[rgb[step + red]], e = second[rgb[step + apart]],
                f = third[rgb[step + blue]];
        out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f;
    }
}

typedef void pairs_loop(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                        const int16_t *second, const int16_t *third, int16_t *out);

static void DLQ_HOT(dlq_normalise_as_rgb)(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                                          const int16_t *second, const int16_t *third, int16_t *out)
{
    normalise_pairs(rgb, pairs, first, second, third, out, 0, 1, 3);
}

static void DLQ_HOT(dlq_normalise_as_bgr)(const uint8_t *rgb, int32_t pairs, const int16_t *first,
                                          const int16_t *second, const int16_t *third, int16_t *out)
{
    normalise_pairs(rgb, pairs, first, second, third, out, 2, 1, 3);
}

static void DLQ_APART(dlq_normalise_means)(const uint8_t *means, int32_t pairs,
                                           const int16_t *first, const int16_t *second,
                                           const int16_t *third, int16_t *out)
{
    normalise_pairs(means, pairs, first, second, third, out, 0, BATCH_PLANE, 2);
}

/* Reads pixels that lie `step` bytes apart, and whose colours lie `apart`. A batch's means are in
 * the input's order already. */
static void DLQ_HOT(dlq_normalise)(const dlq_read_image_params *image, const int16_t *first,
                                   const uint8_t *rgb, int32_t step, int32_t apart, int32_t count,
                                   int16_t *out)
{
    if (image->color == DLQ_COLOR_GRAY) {
        if (!apart)
            for (; count > 0; count--, rgb += step) *out++ = first[*rgb];
        for (; count > 0; count--, rgb += step)
            *out++ =
                first[dlq_round_shift(77 * rgb[0] + 150 * rgb[apart] + 29 * rgb[2 * apart], 8)];
        return;
    }
    const int16_t *second = first + image->levels_step, *third = second + image->levels_step;
    const int is_bgr = image->color == DLQ_COLOR_BGR;
    pairs_loop *loop = is_bgr ? dlq_normalise_as_bgr : dlq_normalise_as_rgb;
    if (DLQ_PIE_OR(step == 2, 0)) loop = dlq_normalise_means;
    if (apart) {
        loop(rgb, count / 2, first, second, third, out);
        rgb += step * (count & ~1), out += 3 * (count & ~1), count %= 2;
    }
    if (is_bgr && step == 3) rgb += 2, apart = -1;
    for (; count > 0; count--, rgb += step, out += 3)
        out[0] = first[*rgb], out[1] = second[rgb[apart]], out[2] = third[rgb[2 * apart]];
}

/* Here x and y count from the picture's corner. */
typedef struct {
    const dlq_read_image_params *image;
    const dlq_job *job;
    const int16_t *levels;
    dlq_placement placed;
} reading;

static DLQ_COLD int16_t *output_at(const reading *r, int32_t y, int32_t x)
{
    return (int16_t *)dlq_row(&r->job->out, y + r->placed.top) +
           (x + r->placed.left) * r->image->floats.map.channels;
}

static inline int is_resized(const dlq_placement *placed)
{
    return placed->source.width != placed->width || placed->source.height != placed->height;
}

/* Returns how many of `count` pixels the vector unit took. It may read eight more. */
static inline int32_t gather_levels(const reading *r, const uint8_t *rgb, int32_t count,
                                    int16_t *out)
{
#ifdef DLQ_HAVE_LANE_SHIFTS
    const dlq_read_image_params *image = r->image;
    const dlq_pixel_run run = {rgb, out, count / DLQ_LANES,
                               DLQ_TABLE(int32_t, r->job, image->wide_levels),
                               4 * image->levels_step};
    if (!image->wide_levels || run.count <= 0 || (uintptr_t)out % 16) return 0;
    (image->color == DLQ_COLOR_BGR ? dlq_swapped_levels_pie : dlq_levels_pie)(&run);
    return DLQ_LANES * run.count;
#else
    return (void)r, (void)rgb, (void)count, (void)out, 0;
#endif
}

static DLQ_COLD DLQ_SMALL void read_pixels(const reading *r, int32_t y, int32_t x, int32_t end)
{
    const dlq_frame *frame = r->job->frame;
    const dlq_rect *source = &r->placed.source;
    uint8_t room[3 * (1 + BATCH + DLQ_LANE_SHIFTS_OR(DLQ_LANES, 0))], *const rgb = room + 3;
    for (int32_t count; x < end; x += count) {
        const int32_t at = (source->y + y) * frame->width + source->x + x;
        const uint8_t *pixels = rgb;
        int16_t *out = output_at(r, y, x);
        count = dlq_min(BATCH, end - x);
        if (is_resized(&r->placed)) {
            dlq_average_areas(frame, &r->placed, y, x, count, rgb);
        } else if (frame->format == DLQ_RGB888) {
            pixels = frame->pixels + 3 * at, count = end - x;
        } else if (frame->format == DLQ_GRAY) {
            dlq_normalise(r->image, r->levels, frame->pixels + at, 1, 0, end - x, out);
            return;
        } else {
            dlq_decode_pixels(frame, source->y + y, source->x + x, count, rgb);
        }
        const int32_t readable = frame->width * frame->height - at - DLQ_LANES;
        const int32_t done = gather_levels(r, pixels, dlq_min(count, readable), out);
        if (done < count)
            dlq_normalise(r->image, r->levels, pixels + 3 * done, 3, 1, count - done,
                          out + 3 * done);
    }
}

/* Takes all rows for a batch of columns, which share their weights. Returns where it stopped. */
static inline int32_t resize_on_vectors(const reading *r, dlq_range rows, int32_t x, int32_t end)
{
#ifdef DLQ_HAVE_PIE
    const dlq_frame *frame = r->job->frame;
    dlq_batch *b = r->job->scratch;
    const int is_reversed = (frame->format == DLQ_BGR888) != (r->image->color == DLQ_COLOR_BGR);
    const int32_t size = dlq_bytes_per_pixel(frame->format);
    if (!r->image->has_scratch || !(size == 2 || is_resized(&r->placed))) return x;
    for (int32_t count;
         x < end && (count = dlq_plan_batch(b, frame, &r->placed, x, end - x, is_reversed));
         x += count) {
        for (int32_t y = rows.begin; y < rows.end; y++) {
            const int16_t *means = dlq_resize_batch(b, frame, &r->placed, y);
            if (means)
                dlq_normalise(r->image, r->levels, (const uint8_t *)means, 2,
                              size == 1 ? 0 : BATCH_PLANE, count, output_at(r, y, x));
            else
                read_pixels(r, y, x, x + count);
        }
    }
#else
    (void)r, (void)rows, (void)end;
#endif
    return x;
}

static DLQ_COLD DLQ_SMALL void fill_margin(const reading *r, int32_t y, int32_t x, int32_t end)
{
    const uint8_t level = (uint8_t)r->image->fill;
    if (x < end) dlq_normalise(r->image, r->levels, &level, 0, 0, end - x, output_at(r, y, x));
}

DLQ_SMALL dlq_status dlq_read_image(const void *params, const dlq_job *job)
{
    const dlq_read_image_params *image = params;
    if (!job->frame) return dlq_quantize(&image->floats, job);

    const reading r = {image, job, DLQ_TABLE(int16_t, job, image->levels),
                       dlq_place(job->frame, image->fit, image->width, image->height)};
    const int32_t first = job->x.begin - r.placed.left, last = job->x.end - r.placed.left;
    const int32_t top = job->y.begin - r.placed.top, bottom = job->y.end - r.placed.top;
    const int32_t begin = dlq_max(first, dlq_min(last, 0));
    const int32_t end = dlq_max(begin, dlq_min(last, r.placed.width));
    const dlq_range rows = {dlq_max(top, 0), dlq_min(bottom, r.placed.height)};
    const int32_t done = resize_on_vectors(&r, rows, begin, end);
    for (int32_t y = top; y < bottom; y++) {
        const int is_inside = y >= rows.begin && y < rows.end;
        if (first < begin || !is_inside) fill_margin(&r, y, first, is_inside ? begin : last);
        if (is_inside && done < end) read_pixels(&r, y, done, end);
        if (is_inside && end < last) fill_margin(&r, y, end, last);
    }
    return DLQ_OK;
}
