/* What the host engine calls through cffi. */
#include <time.h>

#include "harness.h"

typedef struct {
    double last, *seconds;
} stopwatch;

void harness_meter(void *user, const dlq_progress *progress)
{
    stopwatch *watch = user;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
    if (progress) watch->seconds[progress->layer] += now - watch->last;
    watch->last = now;
}

/* `frame` is width, height, format, then the crop. `pixels`, `traced` and `seconds` may be NULL. */
int dlq_host_run(const float *inputs, float *outputs, const uint8_t *pixels, size_t pixel_bytes,
                 const int32_t *frame, int two_cores, int most_passes, int in_blocks,
                 const int32_t *offsets, uint8_t *traced, double *seconds, void *state)
{
    harness_trace trace = {offsets, traced};
    stopwatch watch = {0, seconds};
    dlq_context context = dlq_arena(NULL, 0);
    if (traced) context.observe = harness_copy_rows, context.user = &trace;
    if (seconds) context.observe = harness_meter, context.user = &watch;
    context.most_passes = most_passes;
    if (two_cores) context.helper = dlq_helper_create();

    dlq_frame picture = {pixels,
                         pixel_bytes,
                         frame[0],
                         frame[1],
                         (dlq_pixel_format)frame[2],
                         {frame[3], frame[4], frame[5], frame[6]}};
    dlq_status status =
        dlq_harness_run(context, in_blocks, pixels ? &picture : NULL, inputs, outputs, state);
    dlq_helper_destroy(context.helper);
    return (int)status;
}

int dlq_host_self_test(void *memory, size_t bytes)
{
    return (int)dlq_harness_self_test(memory, bytes);
}
