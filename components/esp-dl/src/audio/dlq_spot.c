/* Smooths scores, applies a threshold, and holds off after a detection. */
#include "dlq_audio.h"

int32_t dlq_spot(const dlq_sound *sound, float threshold, dlq_spotter *spotter, float *history,
                 const float *scores, float *score)
{
    const dlq_spotting *spotting = &sound->spotting;
    const uint8_t *is_ignored = DLQ_AT(uint8_t, sound, spotting->is_ignored);
    const int32_t classes = spotting->classes;
    for (int32_t i = 0; i < classes; i++) history[spotter->next_slot * classes + i] = scores[i];
    if (++spotter->next_slot == spotting->smoothing) spotter->next_slot = 0;
    if (spotter->seen < spotting->smoothing) spotter->seen++;

    /* Summing afresh leaves no rounding to build up. */
    int32_t best = -1;
    float best_total = 0;
    for (int32_t i = 0; i < classes; i++) {
        float total = 0;
        for (int32_t step = 0; step < spotter->seen; step++) total += history[step * classes + i];
        if (!is_ignored[i] && (best < 0 || total > best_total)) best = i, best_total = total;
    }
    *score = best_total / (float)spotter->seen;

    if (best < 0 || !(*score > threshold) || spotter->seen < spotting->least_steps) {
        if (spotter->steps_to_hold > 0) spotter->steps_to_hold--;
        return -1;
    }
    if (spotter->steps_to_hold > 0 && best == spotter->held_class) return -1;
    spotter->held_class = best, spotter->steps_to_hold = spotting->hold_steps;
    return best;
}
