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

/* The mean of (value - centre), or of its square, over `span` values around the one `at`. */
static float mean_around(const float *values, int32_t count, int32_t at, int32_t span, float centre,
                         int is_squared)
{
    /* Mirrored at both ends, the values repeat after twice their count. */
    int32_t place = ((at - span / 2) % (2 * count) + 2 * count) % (2 * count);
    float total = 0;
    for (int32_t i = 0; i < span; i++) {
        const float value = values[place < count ? place : 2 * count - 1 - place] - centre;
        total += is_squared ? value * value : value;
        if (++place == 2 * count) place = 0;
    }
    return total / (float)span;
}

static void normalize(float *values, int32_t step, int32_t count, int32_t span)
{
    float own[DLQ_MOST_FRAMES_TO_NORMALIZE];
    for (int32_t i = 0; i < count; i++) own[i] = values[i * step];
    /* Measured from the value itself, silence comes out as exactly 0. */
    for (int32_t i = 0; i < count; i++)
        values[i * step] = -mean_around(own, count, i, span, own[i], 0);
    for (int32_t i = 0; i < count; i++) own[i] = values[i * step];
    for (int32_t i = 0; i < count; i++) {
        const float mean = mean_around(own, count, i, span, 0, 0);
        values[i * step] /= sqrtf(mean_around(own, count, i, span, mean, 1)) + 1e-10f;
    }
}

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
            input[frame * how->frame_step + i * how->value_step] = value;
        }
    }
    for (int32_t i = 0; how->normalized_frames && i < how->values; i++)
        normalize(input + i * how->value_step, how->frame_step, sound->frames,
                  how->normalized_frames);
    for (float *value = input; value < input + sound->frames * how->values; value++) {
        *value = (*value - how->mean) * how->gain;
        if (how->levels > 0)
            *value = floorf(fminf(larger(*value, 0), 1) * how->levels + 0.5f) / how->levels;
    }
}
