/* MoveNet: one body, with a heat map for each of its keypoints.
 *
 * The whole model also has a map of centres. Each centre guesses where its keypoints are, and heat
 * counts for less the further it lies from that guess. */
#include "dlq_head.h"

/* In squares. It is added to a distance, so that heat at the guess itself counts finitely. */
static const float NEAREST = 1.8f;

typedef struct {
    const dlq_head_run *run;
    int32_t i;
    dlq_point square;
} peak;

/* Of keypoint j's map, or of the centres' if j is -1. */
static peak peak_near(const dlq_decoding *d, int32_t j, dlq_point guess)
{
    const dlq_head_run *first = dlq_runs_of(d->head);
    peak best = {first, 0, {0, 0}};
    float highest = -HUGE_VALF;
    for (const dlq_head_run *run = first; run < first + d->head->run_count; run++) {
        for (int32_t i = 0; i < run->cell_count; i++) {
            float heat = j < 0 ? dlq_head_value(d, &run->object, i, 0)
                               : dlq_head_value(d, &run->points_heat, i, j);
            if (heat <= highest * (d->head->has_object ? NEAREST : 1)) continue;
            const int32_t cell = run->first_cell + i;
            const dlq_point at = {(float)(cell % run->columns), (float)(cell / run->columns)};
            const float across = at.x - guess.x, down = at.y - guess.y;
            if (d->head->has_object) heat /= sqrtf(across * across + down * down) + NEAREST;
            if (heat > highest) highest = heat, best = (peak){run, i, at};
        }
    }
    return best;
}

static dlq_point moved(const dlq_decoding *d, peak from, const dlq_head_view *x,
                       const dlq_head_view *y, int32_t j)
{
    return (dlq_point){from.square.x + dlq_head_value(d, x, from.i, j),
                       from.square.y + dlq_head_value(d, y, from.i, j)};
}

/* Its score is the mean of the keypoints', and its box holds those that reach the least score. */
void dlq_decode_keypoints(dlq_decoding *d)
{
    const dlq_head *head = d->head;
    const dlq_head_run *grid = dlq_runs_of(head);
    if (d->room.capacity < 1) return;
    peak centre = {grid, 0, {(float)(grid->columns / 2), (float)(head->rows / 2)}};
    if (head->has_object) centre = peak_near(d, -1, centre.square);

    dlq_point low = {HUGE_VALF, HUGE_VALF}, high = {-HUGE_VALF, -HUGE_VALF};
    float total = 0;
    for (int32_t j = 0; j < head->point_count; j++) {
        dlq_point at = {0, 0};
        if (head->has_object)
            at = moved(d, centre, &centre.run->points_guess_x, &centre.run->points_guess_y, j);
        const peak found = peak_near(d, j, at);
        at = head->has_object ? moved(d, found, &found.run->points_x, &found.run->points_y, j)
                              : (dlq_point){found.square.x + 0.5f, found.square.y + 0.5f};
        at.x *= grid->unit.x, at.y *= grid->unit.y;
        if (dlq_landmark_count(d)) *dlq_landmark_at(d, 0, j) = at;
        const float score = dlq_head_value(d, &found.run->points_heat, found.i, j);
        total += score;
        if (!(score >= d->min_score)) continue;
        low = (dlq_point){fminf(low.x, at.x), fminf(low.y, at.y)};
        high = (dlq_point){fmaxf(high.x, at.x), fmaxf(high.y, at.y)};
    }
    float *box = dlq_box_at(d, 0);
    box[DLQ_SCORE] = total / (float)head->point_count;
    box[DLQ_X] = low.x, box[DLQ_WIDTH] = high.x - low.x;
    box[DLQ_Y] = low.y, box[DLQ_HEIGHT] = high.y - low.y;
    *dlq_class_of(box) = 0;
    d->count = box[DLQ_SCORE] >= d->min_score && low.x <= high.x;
}
