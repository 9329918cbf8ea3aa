/* What the decoders share: reading a head's values, and the caller's boxes. */
#ifndef DLQ_HEAD_H
#define DLQ_HEAD_H

#include <math.h>

#include "../q16/dlq_fixed.h"
#include "dlq_detect.h"

/* One call of dlq_decode. */
typedef struct {
    const dlq_head *head;
    const void *const *parts;
    const int8_t *offsets;
    float min_score;
    dlq_box_room room;
    int count;
} dlq_decoding;

/* The floats of a box. Its class follows them. */
enum { DLQ_SCORE, DLQ_X, DLQ_Y, DLQ_WIDTH, DLQ_HEIGHT, DLQ_CLASS };

static inline float *dlq_box_at(const dlq_decoding *d, int number)
{
    return (void *)((uint8_t *)d->room.boxes + (size_t)number * d->room.box_step);
}

static inline int32_t *dlq_class_of(float *box) { return (void *)(box + DLQ_CLASS); }

/* Of those that the caller has room for. */
static inline int32_t dlq_landmark_count(const dlq_decoding *d)
{
    return d->room.landmarks ? d->head->point_count : 0;
}

static inline dlq_point *dlq_landmark_at(const dlq_decoding *d, int number, int32_t j)
{
    return (dlq_point *)(void *)((uint8_t *)d->room.landmarks +
                                 (size_t)number * d->room.landmark_step) +
           j;
}

static inline const dlq_head_part *dlq_part_of(const dlq_decoding *d, const dlq_head_view *view)
{
    return DLQ_AT(dlq_head_part, d->head, d->head->parts) + view->part;
}

static inline const dlq_head_run *dlq_runs_of(const dlq_head *head)
{
    return DLQ_AT(dlq_head_run, head, head->runs);
}

static inline dlq_offset_scale dlq_line_of(const dlq_decoding *d, const dlq_head_part *part,
                                           int32_t at)
{
    dlq_offset_scale line = DLQ_AT(dlq_offset_scale, d->head,
                                   part->lines)[part->line_count > 1 ? at % part->line_count : 0];
    if (DLQ_UNLIKELY(d->offsets) && !part->is_float)
        line.scale *= dlq_power_of_two(d->offsets[part->layer]);
    return line;
}

static inline float dlq_head_value(const dlq_decoding *d, const dlq_head_view *view, int32_t cell,
                                   int32_t value)
{
    const dlq_head_part *part = dlq_part_of(d, view);
    const int32_t at = view->start + cell * view->cell_step + value * view->value_step;
    const dlq_offset_scale line = dlq_line_of(d, part, at);
    const void *data = d->parts[view->part];
    float held = part->is_float ? ((const float *)data)[at] : (float)((const int16_t *)data)[at];
    return held * line.scale + line.offset;
}

/* Tests a view's values without converting them. `values` is NULL where they have no one scale. */
typedef struct {
    const int16_t *values;
    int32_t least;
} dlq_sieve;

static inline dlq_sieve dlq_sieve_for(const dlq_decoding *d, const dlq_head_view *view, float least)
{
    const dlq_head_part *part = dlq_part_of(d, view);
    if (part->is_float || part->line_count > 1) return (dlq_sieve){NULL, 0};
    const dlq_offset_scale line = dlq_line_of(d, part, 0);
    float steps = (least - line.offset) / line.scale;
    int32_t whole = steps > 40000.0f ? 40000 : steps > -40000.0f ? (int32_t)steps : -40000;
    return (dlq_sieve){(const int16_t *)d->parts[view->part] + view->start, whole - 1};
}

void dlq_decode_heat_map(dlq_decoding *d);
void dlq_decode_keypoints(dlq_decoding *d);

#endif
