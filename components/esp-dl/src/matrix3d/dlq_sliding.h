/* Windows over a caller's matrix: their geometry, and the rows that a kernel reads. */
#ifndef DLQ_SLIDING_H
#define DLQ_SLIDING_H

#include "dlq_matrix_memory.h"

typedef struct {
    int x, y, padding;
} dlq_slide;

/* Fills all of `window` but out_channels. Gives the output's height, or 0 on failure. */
int32_t dlq_plan_window(dlq_window *window, const dlq_view *in, int width, int height,
                        dlq_slide slide);

static inline bool dlq_padding_frees(int padding)
{
    return padding == PADDING_SAME || padding == PADDING_SAME_MXNET;
}

/* Frees `in` if the padding says so, and returns `result`. */
static inline void *dlq_hand_over(void *result, void *in, dlq_item_type type, int padding)
{
    if (dlq_padding_frees(padding)) dlq_free_matrix(in, type);
    return result;
}

/* An input as a kernel needs it. One that is 8-bit, or lacks the alignment or the channels, goes
 * through a ring as high as the window, so that no second copy of the whole takes RAM. */
typedef struct {
    const dlq_view *in;
    dlq_rows rows;
    void *ring; /* NULL if the input is read in place */
    dlq_item_type type;
    int32_t channels, next_row;
} dlq_feed;

bool dlq_open_feed(dlq_feed *feed, const dlq_view *in, const dlq_window *window, dlq_item_type type,
                   bool needs_words);

/* Makes ready what output row `y` reads. Rows go in order, and may start again at 0. */
void dlq_feed_row(dlq_feed *feed, const dlq_window *window, int32_t y);

/* Runs a kernel over `height` output rows. */
void dlq_run_fed(dlq_kernel *kernel, const void *params, dlq_job *job, dlq_feed *feed,
                 const dlq_window *window, int32_t height);

static inline void dlq_close_feed(dlq_feed *feed) { dl_lib_free(feed->ring); }

#endif
