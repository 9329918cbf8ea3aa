/* A batch is the pixels of a resized row that the vector unit makes at once. It lies in scratch. */
#ifndef DLQ_BATCH_H
#define DLQ_BATCH_H

#include "dlq_vector.h"

#define BATCH_PIXELS 48
#define BATCH_COLUMNS 168 /* of the frame */
#define BATCH_PLANE (2 * BATCH_COLUMNS + 16)

/* Offsets in dlq_batch. */
#define BATCH_FIRST 0
#define BATCH_ROW_STEP 4
#define BATCH_HEIGHT 8
#define BATCH_ROW_HEIGHT 12
#define BATCH_FIRST_WEIGHT 16
#define BATCH_VECTORS 20
#define BATCH_CONSTANTS 24
#define BATCH_OVERLAPS 28
#define BATCH_COLUMN_STEP 32
#define BATCH_CHANNEL_STEP 36
#define BATCH_CHANNELS 40
#define BATCH_FIRST_SHIFT 44
#define BATCH_SECOND_SHIFT 48
#define BATCH_PARTS 52
#define BATCH_GROUPS 64
#define BATCH_CENTRE 96
#define BATCH_FACTORS 112
#define BATCH_MEANS 160
#define BATCH_SUMS (BATCH_MEANS + 3 * BATCH_PLANE)

#ifndef __ASSEMBLER__
#include "dlq_image.h"

/* Lengths count parts of a frame's row or column, so that an area's edges are whole numbers. */
typedef struct {
    /* The band of rows. */
    const uint8_t *first;
    int32_t row_step, height, row_height, first_weight, vectors;
    const int16_t *constants; /* of the frame's format */
    /* The way along the sums. Steps count bytes. */
    const int16_t *overlaps_at;
    int32_t column_step, channel_step, channels;
    int32_t first_shift, second_shift, parts;
    int32_t first_column;
    int16_t width, is_plain; /* the second where the sums are the pixels */
    struct {
        uint16_t offset, column_pairs;
    } groups[8]; /* of up to eight pixels; one without columns ends them */
    int16_t centre[DLQ_LANES], factors[DLQ_LANES], middle[DLQ_LANES], start[DLQ_LANES];
    int16_t means[3][BATCH_PLANE / 2], sums[3][BATCH_PLANE / 2];
    int16_t overlaps[BATCH_COLUMNS + 2 * BATCH_PIXELS / DLQ_LANES + 2][DLQ_LANES];
} dlq_batch;

/* Prepares for up to `count` pixels from column `x`. Returns how many, or 0 if it cannot. The
 * means can hold their colours in the reverse of the frame's order. */
int32_t dlq_plan_batch(dlq_batch *b, const dlq_frame *frame, const dlq_placement *placed, int32_t x,
                       int32_t count, int is_reversed);

/* Their means in row `y`, a plane for each colour; or NULL where that would read past the frame. */
const int16_t *dlq_resize_batch(dlq_batch *b, const dlq_frame *frame, const dlq_placement *placed,
                                int32_t y);

typedef void dlq_batch_loop(dlq_batch *b);
dlq_batch_loop dlq_sum_bytes_pie, dlq_sum_rgb565_pie, dlq_sum_swapped_pie, dlq_sum_yuv_pie,
    dlq_means_pie;

/* For `count` columns, a vector of what each shares with eight pixels. `edges` has the distances
 * from those to the first column, and then the widths of a column and of a pixel. */
void dlq_overlaps_pie(const int16_t *edges, int32_t count, int16_t *to);

#endif
#endif
