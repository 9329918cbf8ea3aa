/* Runs a model whenever PCM has brought enough new frames. */
#include "../q16/dlq_fixed.h"
#include "dlq_audio.h"

static dlq_heard run_step(const dlq_model *model, const dlq_sound *sound, dlq_context *context,
                          dlq_listener *listener, const dlq_listener_parts *parts)
{
    const float *input = sound->arrangement ? parts->input : parts->frames;
    if (sound->arrangement) dlq_arrange(sound, parts->frames, parts->input);
    dlq_heard heard = {dlq_run(model, context, NULL, &input, parts->outputs), listener->samples,
                       parts->outputs[0], -1, 0};
    if (heard.status == DLQ_OK && sound->spotting.classes) {
        dlq_spotting spotting = sound->spotting;
        if (parts->threshold > 0) spotting.threshold = parts->threshold;
        heard.detected =
            dlq_spot(&spotting, &listener->spotter, parts->history, parts->scores, &heard.score);
    }

    listener->held_frames -= sound->hop_frames;
    if (listener->held_frames > 0)
        memmove(parts->frames, parts->frames + sound->hop_frames * sound->width,
                (size_t)(listener->held_frames * sound->width) * sizeof *parts->frames);
    return heard;
}

dlq_status dlq_listen(const dlq_model *model, const dlq_sound *sound, dlq_context *context,
                      dlq_listener *listener, const dlq_listener_parts *parts, const int16_t *pcm,
                      size_t count, dlq_on_step *on_step, void *user)
{
    if (!context || (count && !pcm)) return DLQ_ERROR_ARGUMENT;
    dlq_status status = listener->samples ? DLQ_OK : dlq_reset(model, context);
    while (count) {
        const size_t before = count;
        float *frame = parts->frames + dlq_max(listener->held_frames, 0) * sound->width;
        int is_whole =
            dlq_next_frame(sound, &listener->framer, parts->ring, parts->work, &pcm, &count, frame);
        listener->samples += before - count;
        if (!is_whole || ++listener->held_frames < sound->frames) continue;

        const dlq_heard heard = run_step(model, sound, context, listener, parts);
        if (status == DLQ_OK) status = heard.status;
        if (on_step) on_step(user, &heard);
    }
    return status;
}
