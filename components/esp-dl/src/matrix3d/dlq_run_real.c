/* A float layer, on the kernel that generated models use. */
#include "dlq_matrix_memory.h"
#include "dlq_real.h"
#include "dlq_task.h"

bool dlq_run_real(const dlq_task *task, const float *bias)
{
    bool is_depthwise = task->flags & DLQ_DEPTHWISE;
    int32_t channels = task->outputs, zeros = bias ? 0 : channels;
    int32_t taps = is_depthwise ? task->filter.count / channels : 0;
    dlq_real_filters conv = {task->window,
                             is_depthwise ? channels : 1,
                             task->filter.item,
                             bias,
                             task->flags & DLQ_WITH_RELU ? 0.0f : -INFINITY,
                             INFINITY};
    float *work = NULL;
    if (zeros + taps && !(work = dlq_scratch(zeros + taps * channels, sizeof *work))) return false;
    if (zeros) conv.bias = work;
    if (is_depthwise) { /* the kernel takes [channel][tap] */
        for (int32_t c = 0; c < channels; c++)
            for (int32_t tap = 0; tap < taps; tap++)
                work[zeros + c * taps + tap] = conv.weights[tap * channels + c];
        conv.weights = work + zeros;
    }

    dlq_feed feed;
    dlq_job job = {.c = {0, channels}, .out = task->out};
    bool is_open = dlq_open_feed(&feed, &task->in, &conv.window, DLQ_F32, false);
    if (is_open)
        dlq_run_fed(dlq_run_real_filters, &conv, &job, &feed, &conv.window,
                    (int32_t)task->out.count);
    dlq_close_feed(&feed);
    dl_lib_free(work);
    return is_open;
}
