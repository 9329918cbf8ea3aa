/* Resizes a part of one row. Source rows are summed down each column, and those sums are added up
 * along the row. An area's sum is then the difference of two totals, which may wrap on the way. */
#include "dlq_pixels.h"

enum { COLUMNS = 32, MOST_WEIGHT = 257 }; /* 257 levels fill half a word */

typedef dlq_band band;

/* Of the columns before one: red, green and blue. */
typedef uint32_t totals[3];

static inline int32_t weight_of(const band *b, int32_t row)
{
    return dlq_min((row + 1) * b->row_height, b->top + b->height) -
           dlq_max(row * b->row_height, b->top);
}

/* Each of these writes the totals after `count` more columns from `x`. */

static void add_any(const dlq_frame *frame, const band *b, int32_t x, int32_t count, totals *to)
{
    uint8_t rgb[3 * COLUMNS];
    memset(to + 1, 0, sizeof *to * (size_t)count);
    for (int32_t row = 0; row < b->count; row++) {
        uint32_t weight = (uint32_t)weight_of(b, row);
        dlq_decode_pixels(frame, b->y + row, x, count, rgb);
        for (int32_t i = 0; i < count; i++) {
            uint32_t red = rgb[3 * i], green = rgb[3 * i + 1], blue = rgb[3 * i + 2];
            uint32_t *sum = to[i + 1];
            sum[0] += red * weight, sum[1] += green * weight, sum[2] += blue * weight;
        }
    }
    for (int32_t i = 0; i < count; i++, to++)
        to[1][0] += to[0][0], to[1][1] += to[0][1], to[1][2] += to[0][2];
}

DLQ_INLINE void add_pairs(const band *b, int32_t x, int32_t count, totals *to, int is_swapped)
{
    const dlq_rgb565_masks masks = dlq_masks_of_rgb565();
    for (int32_t i = 0; i < count; i += 2, to += 2) {
        uint32_t sums[3] = {0, 0, 0};
        for (int32_t row = 0; row < b->count; row++) {
            const void *at = b->first + row * b->step + 2 * (x + i);
            dlq_pixel_pair pair = dlq_rgb565_pair(*(const dlq_word *)at, masks, is_swapped);
            uint32_t weight = b->weights[row];
            sums[0] += pair.red * weight, sums[1] += pair.green * weight,
                sums[2] += pair.blue * weight;
        }
        DLQ_UNROLL
        for (int c = 0; c < 3; c++)
            to[1][c] = to[0][c] + (sums[c] & 0xffff), to[2][c] = to[1][c] + (sums[c] >> 16);
    }
}

static void add_rgb565(const band *b, int32_t x, int32_t count, totals *to)
{
    DLQ_MAC16_OR(dlq_add_rgb565_xtensa(b, x, count, *to), add_pairs(b, x, count, to, 0));
}

static void add_rgb565_swapped(const band *b, int32_t x, int32_t count, totals *to)
{
    DLQ_MAC16_OR(dlq_add_swapped_xtensa(b, x, count, *to), add_pairs(b, x, count, to, 1));
}

/* For pixels of `size` bytes, whose totals then lie in the order of those bytes. */
DLQ_INLINE void add_bytes(const band *b, int32_t x, int32_t count, totals *to, int size)
{
    const uint8_t *top = b->first + size * x;
    uint32_t *total = *to;
    const int apart = size == 1 ? 3 : 1;
    for (const uint8_t *end = top + size * count; top != end; top += 4, total += 4 * apart) {
        uint32_t even = 0, odd = 0;
        const uint8_t *at = top;
        for (int32_t row = 0; row < b->count; row++, at += b->step) {
            uint32_t word = *(const dlq_word *)(const void *)at, weight = b->weights[row];
            even += (word & DLQ_IN_BOTH(0xff)) * weight,
                odd += (word >> 8 & DLQ_IN_BOTH(0xff)) * weight;
        }
        total[3] = total[0] + (even & 0xffff);
        total[3 + apart] = total[apart] + (odd & 0xffff);
        total[3 + 2 * apart] = total[2 * apart] + (even >> 16);
        total[3 + 3 * apart] = total[3 * apart] + (odd >> 16);
    }
}

static void add_grey(const band *b, int32_t x, int32_t count, totals *to)
{
    add_bytes(b, x, count, to, 1);
}

static void add_triples(const band *b, int32_t x, int32_t count, totals *to)
{
    add_bytes(b, x, count, to, 3);
}

typedef void adder(const band *b, int32_t x, int32_t count, totals *to);

/* One that takes four columns or more at a time, where the frame allows that. */
static adder *word_adder(const dlq_frame *frame, const band *b)
{
    static adder *const by_format[DLQ_GRAY + 1] = {[DLQ_RGB888] = add_triples,
                                                   [DLQ_BGR888] = add_triples,
                                                   [DLQ_RGB565] = add_rgb565,
                                                   [DLQ_RGB565_LE] = add_rgb565_swapped,
                                                   [DLQ_GRAY] = add_grey};
    int is_in_words = ((uintptr_t)frame->pixels | (uintptr_t)frame->width) % 4 == 0;
    int fits = b->count <= DLQ_BAND_ROWS && b->height <= MOST_WEIGHT;
    return is_in_words && fits ? by_format[frame->format] : NULL;
}

/* The outputs' edges along a row. A place counts parts of a column, from the first of `sums`. */
typedef struct {
    uint32_t place, span, parts, area;
    totals before;
} edges;

/* Writes a pixel for each of `count` edges. The first edge of all ends none, and writes a spare. */
DLQ_INLINE void write_means(edges *state, totals *sums, int32_t count, uint8_t *rgb, int is_grey)
{
    const int channels = is_grey ? 1 : 3;
    edges e = *state;
    for (; count > 0; count--, rgb += 3, e.place += e.span) {
        const uint32_t column = e.place / e.parts, part = e.place - column * e.parts,
                       *left = sums[column];
        uint32_t means[3];
        DLQ_PIE_OR(, DLQ_UNROLL)
        for (int c = 0; c < channels; c++) {
            uint32_t total = left[c] * (e.parts - part) + left[3 + c] * part;
            means[c] = (total - e.before[c] + e.area / 2) / e.area, e.before[c] = total;
        }
        DLQ_UNROLL
        for (int c = 0; c < 3; c++) rgb[c] = (uint8_t)means[is_grey ? 0 : c];
    }
    *state = e;
}

static DLQ_COLD void write_greys(edges *e, totals *sums, int32_t count, uint8_t *rgb)
{
    write_means(e, sums, count, rgb, 1);
}

DLQ_PIE_OR(DLQ_SMALL, )
static DLQ_COLD void write_colours(edges *e, totals *sums, int32_t count, uint8_t *rgb)
{
    write_means(e, sums, count, rgb, 0);
}

DLQ_PIE_OR(DLQ_SMALL, )
void dlq_average_areas(const dlq_frame *frame, const dlq_placement *placed, int32_t y, int32_t x,
                       int32_t count, uint8_t *rgb)
{
    const dlq_rect *source = &placed->source;
    int32_t common = dlq_common_divisor(source->height, placed->height);
    band b;
    b.height = source->height / common, b.row_height = placed->height / common;
    b.y = source->y + y * b.height / b.row_height, b.top = y * b.height % b.row_height;
    b.count = (b.top + b.height - 1) / b.row_height + 1;
    b.step = frame->width * dlq_bytes_per_pixel(frame->format);
    b.first = frame->pixels + b.y * b.step;
    adder *add =
        DLQ_PIE_OR(0, 1) ? word_adder(frame, &b) : NULL; /* else few pixels come this way */
    for (int32_t row = 0; add && row < b.count; row++)
        b.weights[row] = (uint16_t)weight_of(&b, row);

    int32_t parts = placed->width, spare = add ? 3 : 0;
    int32_t start = source->x + x * source->width / parts, first = start & ~spare;
    int32_t end = (source->x + ((x + count) * source->width - 1) / parts + 1 + spare) & ~spare;
    edges e = {(uint32_t)((source->x - first) * parts + x * source->width),
               (uint32_t)source->width,
               (uint32_t)parts,
               (uint32_t)(source->width * b.height),
               {0, 0, 0}};
    totals sums[COLUMNS + 2];
    sums[0][0] = sums[0][1] = sums[0][2] = 0;
    for (int32_t done = -1, columns; first < end; first += columns) {
        columns = dlq_min(COLUMNS, end - first);
        if (add)
            add(&b, first, columns, sums);
        else
            add_any(frame, &b, first, columns, sums);
        sums[columns + 1][0] = sums[columns + 1][1] = sums[columns + 1][2] = 0; /* weighed by 0 */
        int32_t ready = (columns * parts + source->width - (int32_t)e.place) / source->width;
        ready = dlq_min(ready, count - done);
        (add == add_grey ? write_greys : write_colours)(&e, sums, ready, rgb + 3 * done);
        done += ready, e.place -= (uint32_t)(columns * parts);
        sums[0][0] = sums[columns][0], sums[0][1] = sums[columns][1], sums[0][2] = sums[columns][2];
    }
    for (; add && frame->format == DLQ_BGR888 && count > 0; count--, rgb += 3) {
        uint8_t blue = rgb[0];
        rgb[0] = rgb[2], rgb[2] = blue;
    }
}
