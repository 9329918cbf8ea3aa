/* Resizes on the vector unit. A band's rows are summed down each column, around 0 so that the sums
 * fit int16. Each column then adds to eight pixels at once, by what it shares with each. */
#include "dlq_batch.h"
#include "dlq_pixels.h"

#ifdef DLQ_HAVE_PIE
enum { TALLEST = 255, MIDDLE = 128, MIDDLE_BITS = 7 };

typedef char has_its_size
    [sizeof(dlq_batch) <= DLQ_BATCH_BYTES && offsetof(dlq_batch, sums) == BATCH_SUMS ? 1 : -1];

#define ALL(value) value, value, value, value, value, value, value, value
/* Masks, and factors for a shift by 11. */
static const int16_t rgb565[] DLQ_VECTOR_ALIGNED = {ALL(31), ALL(33 << 9), ALL(1), ALL(63 << 5),
                                                    ALL(65 << 2)};

/* As decode_yuv422 in dlq_frame.c. Each bias has the rounding half, and counts 32s. */
#define BIAS(chroma) ((128 - 298 * 16 - 128 * (chroma)) / 32)
static const int16_t yuv422[] DLQ_VECTOR_ALIGNED = {
    298, 409, -100, -208, 516, BIAS(409), BIAS(-308), BIAS(516), ALL(32), ALL(255)};

/* The rounding half goes in with the sums. The quotient's estimate takes 15 bits of each side. */
static DLQ_SMALL void plan_division(dlq_batch *b)
{
    const int32_t area = b->width * b->height;
    int32_t bits = 0;
    while (area >> bits) bits++;
    b->first_shift = dlq_max(bits - 8, 0), b->second_shift = 13 + bits - b->first_shift;
    b->parts = area / INT16_MAX + 1;
    for (int lane = 0; lane < DLQ_LANES; lane++) {
        b->centre[lane] = (int16_t)(b->is_plain ? 0 : b->height / 2 - MIDDLE * b->height),
        b->middle[lane] = MIDDLE;
        b->start[lane] = (int16_t)(b->height % 2 * (b->width / 2));
    }
    b->factors[0] =
        (int16_t)((1 << (13 + bits - b->first_shift / 2)) / (area >> b->first_shift / 2));
    b->factors[1] = (int16_t)(1 << (b->second_shift - 1 - MIDDLE_BITS));
    b->factors[2] = (int16_t)-(area / b->parts), b->factors[3] = (int16_t)-(area % b->parts);
}

DLQ_SMALL int32_t dlq_plan_batch(dlq_batch *b, const dlq_frame *frame, const dlq_placement *placed,
                                 int32_t x, int32_t count, int is_reversed)
{
    const dlq_rect *source = &placed->source;
    const int32_t down = dlq_common_divisor(source->height, placed->height);
    const int32_t across = dlq_common_divisor(source->width, placed->width);
    const int32_t size = dlq_bytes_per_pixel(frame->format), column_width = placed->width / across;
    b->height = source->height / down, b->row_height = placed->height / down;
    b->width = source->width / across;
    if (b->height > TALLEST) return 0;
    const int is_yuv = frame->format == DLQ_YUV422;
    b->row_step = frame->width * size, b->overlaps_at = b->overlaps[0];
    b->constants = is_yuv ? yuv422 : rgb565;
    b->channels = size == 1 ? 1 : 3;
    b->column_step = size == 3 ? 6 : 2, b->channel_step = size == 3 ? 2 : BATCH_PLANE;
    const int32_t first_channel = is_reversed * (b->channels - 1) * b->channel_step;
    if (is_reversed) b->channel_step = -b->channel_step;
    b->first_column = x * b->width / column_width;
    b->first_column -= (source->x + b->first_column) & is_yuv; /* two pixels share their colour */
    b->is_plain =
        size == 2 && !is_yuv && (b->width | b->height | b->row_height | column_width) == 1;
    plan_division(b);
    if (b->is_plain) {
        count = dlq_min(count, BATCH_COLUMNS), b->vectors = (count + DLQ_LANES - 1) / DLQ_LANES;
        return count;
    }

    int16_t *overlaps = b->overlaps[0], edges[DLQ_LANES + 2] DLQ_VECTOR_ALIGNED;
    edges[DLQ_LANES] = (int16_t)column_width, edges[DLQ_LANES + 1] = (int16_t)b->width;
    const int32_t fitting = (b->first_column + BATCH_COLUMNS) * column_width / b->width - x;
    count =
        dlq_min(count, dlq_min(fitting < DLQ_LANES ? fitting : fitting & -DLQ_LANES, BATCH_PIXELS));
    int32_t group = 0, end = 0;
    for (int32_t left = count; left > 0; left -= DLQ_LANES, x += DLQ_LANES, group++) {
        const int32_t first = x * b->width / column_width;
        end = ((x + dlq_min(left, DLQ_LANES)) * b->width - 1) / column_width + 1;
        const int32_t pairs = (end - first + 1) / 2;
        for (int lane = 0; lane < DLQ_LANES; lane++)
            edges[lane] = (int16_t)(first * column_width - (x + lane) * b->width);
        dlq_overlaps_pie(edges, 2 * pairs, overlaps);
        overlaps += 2 * pairs * DLQ_LANES;
        b->groups[group].offset =
            (uint16_t)(first_channel + (first - b->first_column) * b->column_step);
        b->groups[group].column_pairs = (uint16_t)pairs;
    }
    b->groups[group].column_pairs = 0;
    b->vectors = ((end - b->first_column) * size + 15) / 16;
    return count;
}

DLQ_SMALL const int16_t *dlq_resize_batch(dlq_batch *b, const dlq_frame *frame,
                                          const dlq_placement *placed, int32_t y)
{
    const int32_t size = dlq_bytes_per_pixel(frame->format), top = y * b->height;
    const int32_t row = top / b->row_height, last = (top + b->height - 1) / b->row_height;
    const int32_t corner =
        placed->source.y * b->row_step + (placed->source.x + b->first_column) * size;
    if ((size_t)(corner + last * b->row_step + 16 * (b->vectors + 2)) > frame->bytes) return NULL;
    b->first = frame->pixels + corner + row * b->row_step;
    b->first_weight = (row + 1) * b->row_height - top;
    (size != 2                     ? dlq_sum_bytes_pie
     : frame->format == DLQ_YUV422 ? dlq_sum_yuv_pie
     : frame->format == DLQ_RGB565 ? dlq_sum_rgb565_pie
                                   : dlq_sum_swapped_pie)(b);
    if (!b->is_plain)
        dlq_means_pie(b);
    else if (b->channel_step > 0)
        return b->sums[0];
    else
        for (int c = 0; c < 3; c++) dlq_copy_pie(b->means[c], b->sums[2 - c], b->vectors);
    return b->means[0];
}
#endif
