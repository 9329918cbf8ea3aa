/* From a detector's outputs to boxes. This C is the only decoding: dlq's Python calls it too.
 * Applications use NAME_detect, or dlq_detect. Offsets count from the dlq_head. */
#ifndef DLQ_DETECT_H
#define DLQ_DETECT_H

#include "dlq_image.h"
#include "dlq_model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    float x, y;
} dlq_point;

/* Only this many of the best cells that pass the threshold are decoded, which bounds the time. */
#define DLQ_MOST_CANDIDATES 1024
#define DLQ_MOST_HEAD_PARTS 64
#define DLQ_MOST_HEAT_MAP_COLUMNS 128

/* What a cell's four numbers mean. docs/developers/detectors.md has the formulas. */
typedef enum {
    DLQ_HEAD_CENTRES, /* YOLO */
    DLQ_HEAD_CORNERS,
    DLQ_HEAD_ANCHORS, /* SSD */
    DLQ_HEAD_YUNET,
    DLQ_HEAD_FASTESTDET,
    DLQ_HEAD_BLAZEFACE,
    DLQ_HEAD_HEAT_MAP,  /* FOMO */
    DLQ_HEAD_DISTANCES, /* from the square's centre to the left, top, right and bottom */
    DLQ_HEAD_KEYPOINTS  /* MoveNet */
} dlq_head_form;

/* One of the tensors that make up the model's outputs, as it lies in the arena. Its element i is
 * worth element * scale + offset, by lines[i % line_count]. */
typedef struct {
    int32_t layer; /* the one that would have turned it into floats */
    int32_t is_float;
    DLQ_OFFSET(dlq_offset_scale) lines;
    int32_t line_count;
} dlq_head_part;

/* Value j of a run's cell i is element start + i * cell_step + j * value_step of a part. */
typedef struct {
    int32_t part, start, cell_step, value_step;
} dlq_head_view;

/* Neighbouring cells whose values lie evenly spaced, and that belong to one grid. */
typedef struct {
    int32_t first_cell, cell_count;
    int32_t grid_start, columns, per_square; /* its first cell, and the cells on each square */
    dlq_point unit;                          /* in the input's pixels: a square, or 1 of a box */
    dlq_point point_unit;                    /* the same for 1 of a landmark */
    dlq_head_view box_0, box_1, box_2, box_3, object, classes, points_x, points_y;
    dlq_head_view points_heat, points_guess_x, points_guess_y; /* of DLQ_HEAD_KEYPOINTS */
} dlq_head_run;

typedef struct {
    float y, x, height, width;
} dlq_anchor;

typedef struct {
    dlq_head_form form;
    int32_t class_count, point_count;
    int32_t rows;           /* of the first grid */
    int32_t has_object;     /* a score for "something is here", beside those of the classes */
    int32_t is_logit;       /* the classes' scores need a sigmoid */
    float most_overlap;     /* boxes whose IoU is above this show the same thing */
    int32_t across_classes; /* also where their classes differ */
    int32_t clips;          /* boxes are cut to the frame */
    DLQ_OFFSET(dlq_head_part) parts;
    DLQ_OFFSET(dlq_head_run) runs;
    int32_t part_count, run_count;
    DLQ_OFFSET(dlq_anchor) anchors; /* for each cell */
    dlq_anchor anchor_scales;
    float min_score; /* a good one */
    dlq_fit fit;
    int32_t step_count; /* the model's steps before those that only write floats */
    int32_t bins;       /* if above 1, a distance is the mean of a softmax over this many values */
    float full_score;   /* what the model gives for certainty: 1, or 100 */
} dlq_head;

/* In the frame's own pixels. Each NAME_box begins with the same fields. */
typedef struct {
    float score; /* 0..1 */
    float x, y, width, height;
    int32_t class_number;
} dlq_box;

/* Writes the best `capacity` boxes, best first, and their number to `count`: 0 on an error.
 * `landmarks` is NULL, or has room for those of each box in turn. It needs no memory but the arena
 * and the stack. */
dlq_status dlq_detect(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                      float min_score, dlq_box *boxes, dlq_point *landmarks, int capacity,
                      int *count);

/* Room for boxes, with the bytes from each one's fields and landmarks to the next one's. */
typedef struct {
    void *boxes, *landmarks;
    size_t box_step, landmark_step;
    int capacity;
} dlq_box_room;

/* What NAME_detect calls. */
dlq_status dlq_detect_into(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                           float min_score, const dlq_box_room *room, int *count);

/* Returns the number of boxes. `parts` holds the address of each. `offsets` has each layer's in
 * that inference, or is NULL if all were 0. */
int dlq_decode(const dlq_head *head, const void *const *parts, const int8_t *offsets,
               const dlq_placement *placed, float min_score, const dlq_box_room *room);

#ifdef __cplusplus
}
#endif
#endif
