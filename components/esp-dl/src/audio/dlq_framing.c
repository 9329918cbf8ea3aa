/* Cuts PCM into frames, and puts frames together as a model's input. */
#include <math.h>

#include "../q16/dlq_fixed.h"
#include "dlq_audio.h"

int dlq_next_frame(const dlq_sound *sound, dlq_features *compute, dlq_framer *framer, int16_t *ring,
                   void *work, const int16_t **pcm, size_t *count, float *features)
{
    while (framer->held < sound->window) {
        if (!*count) return 0;
        size_t taken = (size_t)(sound->window - dlq_max(framer->held, framer->next_slot));
        if (taken > *count) taken = *count;
        memcpy(ring + framer->next_slot, *pcm, taken * sizeof *ring);
        *pcm += taken, *count -= taken;
        framer->held += (int32_t)taken, framer->next_slot += (int32_t)taken;
        if (framer->next_slot == sound->window) framer->next_slot = 0;
    }
    const int32_t oldest = framer->next_slot;
    const dlq_pcm_frame frame = {{ring + oldest, ring}, {sound->window - oldest, oldest}};
    compute(DLQ_AT(void, sound, sound->params), work, &frame, features);
    framer->held -= sound->step;
    return 1;
}

void dlq_pcm_features(const void *params, void *work, const dlq_pcm_frame *pcm, float *out)
{
    (void)params, (void)work;
    for (int run = 0; run < 2; run++)
        for (int32_t i = 0; i < pcm->counts[run]; i++)
            *out++ = (float)pcm->runs[run][i] * (1.0f / 32768);
}

static inline float larger(float a, float b) { return a > b ? a : b; }

void dlq_arrange(const dlq_sound *sound, const float *frames, float *input)
{
    const dlq_arrangement *how = DLQ_AT(dlq_arrangement, sound, sound->arrangement);
    float highest = frames[0];
    for (int32_t i = 1; i < sound->frames * sound->width; i++) highest = larger(highest, frames[i]);
    const float lowest = how->depth > 0 ? highest - how->depth : -HUGE_VALF;
    const float zero = how->is_relative ? highest : 0;

    for (int32_t frame = 0; frame < sound->frames; frame++, frames += sound->width) {
        const float *weight = how->transform ? DLQ_AT(float, how, how->transform) : NULL;
        for (int32_t i = 0; i < how->values; i++) {
            float value = weight ? 0 : larger(frames[i], lowest) - zero;
            for (int32_t band = 0; weight && band < sound->width; band++)
                value += (larger(frames[band], lowest) - zero) * *weight++;
            input[frame * how->frame_step + i * how->value_step] = (value - how->mean) * how->gain;
        }
    }
}
