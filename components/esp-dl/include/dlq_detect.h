/* From a detector's outputs to boxes. This C is the only decoding: dlq's Python calls it too.
 * Applications use NAME_detect, in the model's header. */
#ifndef DLQ_DETECT_H
#define DLQ_DETECT_H

#include "dlq_image.h"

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

/* What a cell's four numbers mean. docs/detection.md has the formulas. */
typedef enum {
    DLQ_HEAD_CENTRES, /* YOLO */
    DLQ_HEAD_CORNERS,
    DLQ_HEAD_ANCHORS, /* SSD */
    DLQ_HEAD_YUNET,
    DLQ_HEAD_FASTESTDET,
    DLQ_HEAD_BLAZEFACE,
    DLQ_HEAD_HEAT_MAP /* FOMO */
} dlq_head_form;

/* One of the tensors that make up the model's outputs, as it lies in the arena. Its element i is
 * worth element * scale + offset, by lines[i % line_count]. */
typedef struct {
    int32_t layer; /* the one that would have turned it into floats */
    int32_t is_float;
    const dlq_offset_scale *lines;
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
    const dlq_head_part *parts;
    const dlq_head_run *runs;
    int32_t part_count, run_count;
    const dlq_anchor *anchors; /* for each cell */
    dlq_anchor anchor_scales;
    dlq_fit fit;
    int32_t step_count; /* the model's steps before those that only write floats */
} dlq_head;

/* Each NAME_box is five floats, the landmarks and an int32_t, with no gaps. */
#define DLQ_BOX_BYTES(point_count) (4 * (size_t)(6 + 2 * (point_count)))

/* Writes the best boxes first, and returns their number. `parts` holds the address of each, and
 * `offsets` is from dlq_offsets. */
int dlq_decode(const dlq_head *head, const void *const *parts, const int8_t *offsets,
               const dlq_placement *placed, float min_score, void *boxes, int capacity);

/* What NAME_detect calls. */
dlq_status dlq_detect(const dlq_model *model, const dlq_head *head, dlq_context *context,
                      const dlq_frame *frame, float min_score, void *boxes, int capacity,
                      int *count);

#ifdef __cplusplus
}
#endif
#endif
