/* FOMO: squares of one class that touch, also at a corner, are one object. */
#include "dlq_head.h"

/* In squares, with both ends included. */
typedef struct {
    int16_t left, top, right, bottom;
    float score;
} blob;

/* Those that reach the row before or the present one. No two of them touch. */
typedef struct {
    blob each[DLQ_MOST_HEAT_MAP_COLUMNS / 2];
    int32_t count;
} open_blobs;

/* Keeps the caller's boxes in order. The worst leaves when they are full. */
static void keep(dlq_decoding *d, const blob *found, int32_t class_number)
{
    int at = d->count;
    while (at > 0 && dlq_box_at(d, at - 1)[DLQ_SCORE] < found->score) at--;
    if (at >= d->room.capacity) return;
    if (d->count < d->room.capacity) d->count++;
    float *box = dlq_box_at(d, at);
    memmove(dlq_box_at(d, at + 1), box, (size_t)(d->count - 1 - at) * d->room.box_step);
    const dlq_point unit = dlq_runs_of(d->head)->unit;
    box[DLQ_SCORE] = found->score;
    box[DLQ_X] = (float)found->left * unit.x, box[DLQ_Y] = (float)found->top * unit.y;
    box[DLQ_WIDTH] = (float)(found->right + 1 - found->left) * unit.x;
    box[DLQ_HEIGHT] = (float)(found->bottom + 1 - found->top) * unit.y;
    *dlq_class_of(box) = class_number;
}

static void close_above(dlq_decoding *d, open_blobs *open, int32_t row, int32_t class_number)
{
    for (int32_t i = open->count - 1; i >= 0; i--) {
        if (open->each[i].bottom >= row) continue;
        keep(d, open->each + i, class_number);
        open->each[i] = open->each[--open->count];
    }
}

/* Open blobs lie side by side, so one that is joined brings no further one within reach. */
static void add(open_blobs *open, const blob square)
{
    blob joined = square;
    for (int32_t i = open->count - 1; i >= 0; i--) {
        const blob *other = open->each + i;
        if (other->right + 1 < square.left || square.right + 1 < other->left) continue;
        joined.left = (int16_t)dlq_min(joined.left, other->left);
        joined.right = (int16_t)dlq_max(joined.right, other->right);
        joined.top = (int16_t)dlq_min(joined.top, other->top);
        if (other->score > joined.score) joined.score = other->score;
        open->each[i] = open->each[--open->count];
    }
    open->each[open->count++] = joined;
}

void dlq_decode_heat_map(dlq_decoding *d)
{
    const dlq_head *head = d->head;
    open_blobs open;
    open.count = 0;
    for (int32_t c = 0; c < head->class_count; c++) {
        int32_t last_row = 0;
        for (const dlq_head_run *run = dlq_runs_of(head); run < dlq_runs_of(head) + head->run_count;
             run++) {
            const dlq_sieve sieve = dlq_sieve_for(d, &run->classes, d->min_score);
            const int16_t *values =
                sieve.values ? sieve.values + c * run->classes.value_step : NULL;
            for (int32_t i = 0, step = run->classes.cell_step; i < run->cell_count; i++) {
                if (values && values[i * step] < sieve.least) continue;
                const float score = dlq_head_value(d, &run->classes, i, c);
                if (!(score >= d->min_score && score > 0)) continue;
                const int16_t row = (int16_t)((run->first_cell + i) / run->columns);
                const int16_t column = (int16_t)(run->first_cell + i - row * run->columns);
                if (row != last_row) close_above(d, &open, (last_row = row) - 1, c);
                add(&open, (blob){column, row, column, row, score});
            }
        }
        close_above(d, &open, INT32_MAX, c);
    }
}
