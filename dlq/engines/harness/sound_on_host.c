/* What sound.py calls. It defines host_sound in a file of its own. */
#include "dlq_audio.h"

extern const dlq_sound host_sound;

/* Returns the number of frames. */
size_t host_frames(dlq_framer *framer, int16_t *ring, void *work, const int16_t *pcm, size_t count,
                   float *frames)
{
    size_t done = 0;
    while (dlq_next_frame(&host_sound, framer, ring, work, &pcm, &count,
                          frames + done * (size_t)host_sound.width))
        done++;
    return done;
}

void host_arrange(const float *frames, float *input) { dlq_arrange(&host_sound, frames, input); }

void host_spot(const float *scores, size_t steps, float *history, int32_t *detected, float *best)
{
    const dlq_spotting *spotting = &host_sound.spotting;
    dlq_spotter spotter = {0, 0, 0, 0};
    for (size_t i = 0; i < steps; i++, scores += spotting->classes)
        detected[i] = dlq_spot(spotting, &spotter, history, scores, best + i);
}
