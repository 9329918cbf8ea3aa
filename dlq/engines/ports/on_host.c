/* The runner within the host engine's process. Times are in nanoseconds. */
#include <time.h>

#include "dlq_audio.h"
#include "in_memory.h"

typedef struct {
    memory_runner base;
    uint8_t *file;
    dlq_helper *helper;
    uint64_t last;
} host_runner;

dlq_status port_load(runner *r, uint32_t bytes)
{
    host_runner *own = (host_runner *)r;
    free(own->file);
    if (!(own->file = malloc(bytes + DLQ_FILE_ALIGNMENT))) return DLQ_ERROR_NO_MEMORY;
    uint8_t *aligned = own->file + -(uintptr_t)own->file % DLQ_FILE_ALIGNMENT;
    return port_get(r, aligned, bytes) ? open_file(r, aligned, bytes) : DLQ_ERROR_ARGUMENT;
}

dlq_helper *port_helper(runner *r)
{
    host_runner *own = (host_runner *)r;
    return own->helper ? own->helper : (own->helper = dlq_helper_create());
}

uint64_t port_lap(runner *r)
{
    host_runner *own = (host_runner *)r;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    const uint64_t before = own->last;
    own->last = (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
    return own->last - before;
}

void port_start_clock(runner *r) { port_lap(r); }

void *host_open(void) { return calloc(1, sizeof(host_runner)); }

void host_close(host_runner *own)
{
    runner_release(&own->base.base);
    dlq_helper_destroy(own->helper);
    free(own->file), free(own->base.reply), free(own);
}

/* The reply stays until the next request. */
const void *host_ask(memory_runner *own, const void *request, size_t bytes, size_t *replied)
{
    answer(own, request, bytes);
    *replied = own->replied;
    return own->reply;
}

/* Features and detections without a model, for calibration. Returns the number of frames. */
size_t host_frames(const dlq_sound *sound, dlq_features *compute, dlq_framer *framer, int16_t *ring,
                   void *work, const int16_t *pcm, size_t count, float *frames)
{
    size_t done = 0;
    while (dlq_next_frame(sound, compute, framer, ring, work, &pcm, &count,
                          frames + done * (size_t)sound->width))
        done++;
    return done;
}

void host_spot(const dlq_sound *sound, const float *scores, size_t steps, float *history,
               int32_t *detected, float *best)
{
    dlq_spotter spotter = {0, 0, 0, 0};
    for (size_t i = 0; i < steps; i++, scores += sound->spotting.classes)
        detected[i] =
            dlq_spot(sound, sound->spotting.threshold, &spotter, history, scores, best + i);
}
