/* Finds the best cells, decodes them, and drops boxes that repeat a better one.
 *
 * Cells are ranked by a key that rises with their score, and that needs no root or sigmoid. They
 * are taken a batch at a time, so that a small stack holds them however many pass. */
#include "dlq_head.h"

enum { BATCH = 64 };

typedef struct {
    float key;
    int32_t cell;
} candidate;

/* A heap with the worst at its top. */
typedef struct {
    candidate held[BATCH];
    int32_t count;
} batch;

static inline int is_better(candidate a, candidate b)
{
    return a.key > b.key || (a.key == b.key && a.cell < b.cell);
}

static void replace_worst(candidate *heap, int32_t count, candidate next)
{
    int32_t at = 0;
    for (int32_t child = 1; child < count; at = child, child = 2 * child + 1) {
        if (child + 1 < count && is_better(heap[child], heap[child + 1])) child++;
        if (!is_better(next, heap[child])) break;
        heap[at] = heap[child];
    }
    heap[at] = next;
}

static inline void offer(batch *best, candidate next)
{
    if (best->count == BATCH) {
        if (is_better(next, best->held[0])) replace_worst(best->held, BATCH, next);
        return;
    }
    int32_t at = best->count++;
    for (; at && is_better(best->held[(at - 1) / 2], next); at = (at - 1) / 2)
        best->held[at] = best->held[(at - 1) / 2];
    best->held[at] = next;
}

static void sort_best_first(batch *best)
{
    for (int32_t left = best->count - 1; left > 0; left--) {
        const candidate worst = best->held[0];
        replace_worst(best->held, left, best->held[left]);
        best->held[left] = worst;
    }
}

static inline float sigmoid(float logit) { return 1 / (1 + expf(-logit)); }

static float key_of_score(const dlq_head *head, float score)
{
    if (head->is_logit)
        return score <= 0 ? -HUGE_VALF : score >= 1 ? HUGE_VALF : logf(score / (1 - score));
    if (score <= 1e-7f) score = 1e-7f; /* a score of 0 is no box */
    if (head->form == DLQ_HEAD_FASTESTDET) return score * score * score * score * score;
    return head->form == DLQ_HEAD_YUNET ? score * score : score;
}

static float score_of_key(const dlq_head *head, float key)
{
    if (head->is_logit) return sigmoid(key);
    if (head->form == DLQ_HEAD_FASTESTDET) return powf(key, 0.2f);
    return head->form == DLQ_HEAD_YUNET ? sqrtf(key) : key;
}

static inline int32_t highest_of(const int16_t *values, int32_t step, int32_t count)
{
    int32_t highest = *values;
    DLQ_UNROLL
    for (int32_t i = 1; i < count; i++) highest = dlq_max(highest, values[i * step]);
    return highest;
}

static int32_t best_class(const dlq_decoding *d, const dlq_head_run *run, int32_t i, float *value)
{
    int32_t best = 0;
    *value = dlq_head_value(d, &run->classes, i, 0);
    for (int32_t c = 1; c < d->head->class_count; c++) {
        float next = dlq_head_value(d, &run->classes, i, c);
        if (next > *value) best = c, *value = next;
    }
    return best;
}

/* Offers the run's cells that reach `least`, and that rank below `done`. */
static void scan_run(const dlq_decoding *d, const dlq_head_run *run, float least, candidate done,
                     batch *best)
{
    const dlq_head *head = d->head;
    const dlq_head_view *view = &run->classes;
    const dlq_offset_scale line = dlq_line_of(d, dlq_part_of(d, view), 0);
    /* No factor of a key is above 1, so each must reach `least` alone. */
    const dlq_sieve classes = dlq_sieve_for(d, view, least * head->full_score);
    const dlq_sieve object = head->has_object
                                 ? dlq_sieve_for(d, &run->object, least * head->full_score)
                                 : (dlq_sieve){NULL, 0};
    const float share = 1 / head->full_score;
    for (int32_t i = 0; i < run->cell_count; i++) {
        if (object.values && object.values[i * run->object.cell_step] < object.least) continue;
        candidate next = {0, run->first_cell + i};
        if (classes.values) {
            int32_t highest = highest_of(classes.values + i * view->cell_step, view->value_step,
                                         head->class_count);
            if (highest < classes.least) continue;
            next.key = (float)highest * line.scale + line.offset;
        } else {
            best_class(d, run, i, &next.key);
        }
        next.key *= share;
        if (head->has_object) {
            const float here = dlq_head_value(d, &run->object, i, 0) * share;
            next.key *= here;
            if (head->form == DLQ_HEAD_FASTESTDET) next.key *= next.key * here;
        }
        if (next.key >= least && is_better(done, next)) offer(best, next);
    }
}

static float box_value(const dlq_decoding *d, const dlq_head_view *view, int32_t i)
{
    float highest = dlq_head_value(d, view, i, 0), total = 0, weighted = 0;
    if (d->head->bins < 2) return highest;
    for (int32_t bin = 1; bin < d->head->bins; bin++)
        highest = fmaxf(highest, dlq_head_value(d, view, i, bin));
    for (int32_t bin = 0; bin < d->head->bins; bin++) {
        const float share = expf(dlq_head_value(d, view, i, bin) - highest);
        total += share, weighted += share * (float)bin;
    }
    return weighted / total;
}

/* Writes the box in the input's pixels. */
static void decode_cell(const dlq_decoding *d, const dlq_head_run *run, int32_t cell, float *box)
{
    const dlq_head *head = d->head;
    const int32_t i = cell - run->first_cell, square = (cell - run->grid_start) / run->per_square;
    float x = box_value(d, &run->box_0, i), y = box_value(d, &run->box_1, i);
    float width = box_value(d, &run->box_2, i), height = box_value(d, &run->box_3, i);
    dlq_point unit = run->unit, origin = {0, 0};
    const dlq_point corner = {(float)(square % run->columns) * unit.x,
                              (float)(square / run->columns) * unit.y};
    if (head->form == DLQ_HEAD_CORNERS) {
        width -= x, height -= y, x += width / 2, y += height / 2;
    } else if (head->form == DLQ_HEAD_DISTANCES) {
        origin = corner, width += x, height += y;
        x = 0.5f - x + width / 2, y = 0.5f - y + height / 2;
    } else if (head->form == DLQ_HEAD_ANCHORS) {
        const dlq_anchor *anchor = DLQ_AT(dlq_anchor, head, head->anchors) + cell;
        const dlq_anchor *scales = &head->anchor_scales;
        x = anchor->x + x / scales->x * anchor->width;
        y = anchor->y + y / scales->y * anchor->height;
        width = expf(width / scales->width) * anchor->width;
        height = expf(height / scales->height) * anchor->height;
    } else if (head->form == DLQ_HEAD_YUNET) {
        origin = corner, width = expf(width), height = expf(height);
    } else if (head->form == DLQ_HEAD_FASTESTDET) {
        origin = corner, x = tanhf(x), y = tanhf(y);
        width = sigmoid(width) * (float)run->columns;
        height = sigmoid(height) * (float)head->rows;
    } else if (head->form == DLQ_HEAD_BLAZEFACE) {
        origin = (dlq_point){corner.x + unit.x / 2, corner.y + unit.y / 2};
        unit = (dlq_point){1, 1};
    }
    box[DLQ_X] = origin.x + (x - width / 2) * unit.x, box[DLQ_WIDTH] = width * unit.x;
    box[DLQ_Y] = origin.y + (y - height / 2) * unit.y, box[DLQ_HEIGHT] = height * unit.y;
    for (int32_t j = 0; j < dlq_landmark_count(d); j++) {
        dlq_point *point = dlq_landmark_at(d, d->count, j);
        point->x = origin.x + dlq_head_value(d, &run->points_x, i, j) * run->point_unit.x;
        point->y = origin.y + dlq_head_value(d, &run->points_y, i, j) * run->point_unit.y;
    }
}

/* The length that two boxes share along DLQ_X or DLQ_Y. It is negative if they lie apart. */
static inline float shared_length(const float *a, const float *b, int axis)
{
    const float a_end = a[axis] + a[axis + 2], b_end = b[axis] + b[axis + 2];
    return (a_end < b_end ? a_end : b_end) - (a[axis] > b[axis] ? a[axis] : b[axis]);
}

static int repeats(const dlq_decoding *d, float *box)
{
    for (int number = 0; number < d->count; number++) {
        float *kept = dlq_box_at(d, number);
        if (!d->head->across_classes && *dlq_class_of(kept) != *dlq_class_of(box)) continue;
        const float width = shared_length(box, kept, DLQ_X);
        if (width <= 0) continue;
        const float both = width * shared_length(box, kept, DLQ_Y);
        const float areas = box[DLQ_WIDTH] * box[DLQ_HEIGHT] + kept[DLQ_WIDTH] * kept[DLQ_HEIGHT];
        if (both > d->head->most_overlap * (areas - both)) return 1;
    }
    return 0;
}

static int has_extent(const float *box)
{
    for (int i = DLQ_X; i <= DLQ_HEIGHT; i++)
        if (!dlq_is_within(box[i], 1e7f)) return 0;
    return box[DLQ_WIDTH] > 0 && box[DLQ_HEIGHT] > 0;
}

/* The caller's next free box is the place to try it. */
static void take(dlq_decoding *d, candidate next)
{
    const dlq_head_run *run = dlq_runs_of(d->head);
    while (next.cell >= run->first_cell + run->cell_count) run++;
    float *box = dlq_box_at(d, d->count), value;
    decode_cell(d, run, next.cell, box);
    *dlq_class_of(box) = best_class(d, run, next.cell - run->first_cell, &value);
    if (!has_extent(box) || repeats(d, box)) return;
    box[DLQ_SCORE] = score_of_key(d->head, next.key);
    d->count++;
}

static void decode_cells(dlq_decoding *d)
{
    const dlq_head *head = d->head;
    const float least = key_of_score(head, d->min_score);
    candidate done = {HUGE_VALF, -1};
    batch best;
    for (int32_t taken = 0; taken < DLQ_MOST_CANDIDATES && d->count < d->room.capacity;
         taken += BATCH) {
        best.count = 0;
        for (int32_t i = 0; i < head->run_count; i++)
            scan_run(d, dlq_runs_of(head) + i, least, done, &best);
        sort_best_first(&best);
        for (int32_t i = 0; i < best.count && d->count < d->room.capacity; i++)
            take(d, best.held[i]);
        if (best.count < BATCH) return;
        done = best.held[BATCH - 1];
    }
}

static void clip(float *box, int axis, int32_t first, int32_t length)
{
    const float low = (float)first, high = (float)(first + length);
    const float end = fminf(fmaxf(box[axis] + box[axis + 2], low), high);
    box[axis] = fminf(fmaxf(box[axis], low), high), box[axis + 2] = end - box[axis];
}

/* Takes a box and its landmarks from the input's pixels to the frame's. */
static void to_frame(const dlq_decoding *d, const dlq_placement *placed, int number)
{
    const dlq_rect source = placed->source;
    const dlq_point scale = {(float)source.width / (float)placed->width,
                             (float)source.height / (float)placed->height};
    float *box = dlq_box_at(d, number);
    for (int32_t j = -1; j < dlq_landmark_count(d); j++) {
        float *x = j < 0 ? box + DLQ_X : &dlq_landmark_at(d, number, j)->x;
        float *y = j < 0 ? box + DLQ_Y : &dlq_landmark_at(d, number, j)->y;
        *x = (float)source.x + (*x - (float)placed->left) * scale.x;
        *y = (float)source.y + (*y - (float)placed->top) * scale.y;
    }
    box[DLQ_WIDTH] *= scale.x, box[DLQ_HEIGHT] *= scale.y;
    if (!d->head->clips) return;
    clip(box, DLQ_X, source.x, source.width);
    clip(box, DLQ_Y, source.y, source.height);
}

int dlq_decode(const dlq_head *head, const void *const *parts, const int8_t *offsets,
               const dlq_placement *placed, float min_score, const dlq_box_room *room)
{
    dlq_decoding d = {head, parts, offsets, min_score, *room, 0};
    if (head->form == DLQ_HEAD_HEAT_MAP)
        dlq_decode_heat_map(&d);
    else if (head->form == DLQ_HEAD_KEYPOINTS)
        dlq_decode_keypoints(&d);
    else
        decode_cells(&d);
    for (int number = 0; number < d.count; number++) to_frame(&d, placed, number);
    return d.count;
}
