/* One filter's work, and the paths that run it. */
#ifndef DLQ_TASK_H
#define DLQ_TASK_H

#include "dlq_output_stage.h"
#include "dlq_sliding.h"

enum {
    DLQ_U8_INPUT = 1 << 0,
    DLQ_1X1 = 1 << 1, /* the filter must have this window */
    DLQ_3X3 = 1 << 2,
    DLQ_GLOBAL = 1 << 3, /* or the input's size */
    DLQ_DEPTHWISE = 1 << 4,
    DLQ_DENSE = 1 << 5,
    DLQ_WITH_BIAS = 1 << 6, /* so a NULL bias is an error */
    DLQ_WITH_PRELU = 1 << 7,
    DLQ_WITH_RELU = 1 << 8,
    DLQ_IN_C = 1 << 9
};

/* One filter of a checked recipe. Its output channels begin at `out.data`. */
typedef struct {
    dlq_view in, filter;
    dlq_window window;
    dlq_rows out;
    int32_t outputs;
    unsigned flags;
} dlq_task;

/* Weights that are repacked, or kept in the flash cache, at one time. */
enum { DLQ_BLOCK_ITEMS = 8192 };

static inline int32_t dlq_block_channels(const dlq_task *task, int32_t length)
{
    return dlq_min(dlq_max(DLQ_BLOCK_ITEMS / length, 1), task->outputs);
}

/* The largest sum that weights of this total magnitude can reach. */
static inline int64_t dlq_reach(const dlq_task *task, uint32_t magnitudes)
{
    return (int64_t)magnitudes << (task->in.type == DLQ_U8 ? 8 : 15);
}

bool dlq_run_real(const dlq_task *task, const float *bias);

/* The int16 paths. The exact one serves any task, on the given channels. The others are faster,
 * and hand it the channels whose sums they cannot prove to fit. */
bool dlq_run_exact(const dlq_task *task, const dlq_output_stage *stage, dlq_range channels);
bool dlq_run_packed(const dlq_task *task, const dlq_output_stage *stage);
bool dlq_run_taps(const dlq_task *task, const dlq_output_stage *stage);

#endif
