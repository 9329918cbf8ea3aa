/* Runs each model whenever PCM has brought it enough new frames. */
#include <math.h>

#include "../q16/dlq_fixed.h"
#include "dlq_audio.h"

static inline const dlq_sound *sound_of(const dlq_listener *listener)
{
    return DLQ_IN(listener->model->file, dlq_sound, sound);
}

#define PART(listener, name)                                                                       \
    ((void *)((uint8_t *)(listener)->memory + sound_of(listener)->memory.name))

static inline float *free_frame(const dlq_listener *listener)
{
    const dlq_hearing *hearing = listener->memory;
    return (float *)PART(listener, frames) +
           dlq_max(hearing->held_frames, 0) * sound_of(listener)->width;
}

static dlq_heard run_step(const dlq_listener *listener, int may_detect)
{
    const dlq_file *file = listener->model->file;
    const dlq_sound *sound = sound_of(listener);
    const dlq_port *ports = DLQ_IN(file, dlq_port, ports) + file->input_count;
    dlq_hearing *hearing = listener->memory;
    float *outputs[DLQ_MOST_SOUND_OUTPUTS], *next = PART(listener, outputs);
    outputs[0] = next;
    for (uint32_t i = 0; i < file->output_count; next += ports[i++].size) outputs[i] = next;

    dlq_heard heard = {.samples = (uint64_t)hearing->samples_high << 32 | hearing->samples_low,
                       .outputs = PART(listener, outputs),
                       .detected = -1,
                       .input = PART(listener, input)};
    if (sound->arrangement) dlq_arrange(sound, PART(listener, frames), PART(listener, input));
    heard.status = dlq_run(listener->model, listener->context, NULL, &heard.input, outputs);
    hearing->is_above = 0;
    if (heard.status != DLQ_OK || !sound->spotting.classes) return heard;
    const float threshold =
        listener->threshold > 0 ? listener->threshold : sound->spotting.threshold;
    heard.detected =
        dlq_spot(sound, may_detect ? threshold : HUGE_VALF, &hearing->spotter,
                 PART(listener, history), outputs[sound->spotting.output], &heard.score);
    hearing->is_above = heard.score > threshold;
    return heard;
}

static void drop_frames(const dlq_listener *listener)
{
    const dlq_sound *sound = sound_of(listener);
    dlq_hearing *hearing = listener->memory;
    float *frames = PART(listener, frames);
    if ((hearing->held_frames -= sound->hop_frames) > 0)
        memmove(frames, frames + sound->hop_frames * sound->width,
                (size_t)(hearing->held_frames * sound->width) * sizeof *frames);
}

/* One call of dlq_listen. */
typedef struct {
    const dlq_listener *all, *end;
    dlq_on_step *on_step;
    void *user;
    dlq_status status;
    int is_gated; /* by the first */
} audience;

static inline int shares(const dlq_listener *a, const dlq_listener *b)
{
    return sound_of(a)->features_id == sound_of(b)->features_id;
}

static void take_frame(audience *a, const dlq_listener *listener)
{
    if (++((dlq_hearing *)listener->memory)->held_frames < sound_of(listener)->frames) return;
    const int has_voice = listener != a->all && ((const dlq_hearing *)a->all->memory)->is_above;
    dlq_heard heard = run_step(listener, !a->is_gated || has_voice);
    heard.listener = (int32_t)(listener - a->all);
    if (a->status == DLQ_OK) a->status = heard.status;
    if (a->on_step) a->on_step(a->user, &heard);
    drop_frames(listener);
}

/* Serves `first`, and all after it that have its features. */
static void serve(audience *a, const dlq_listener *first, const int16_t *pcm, size_t count)
{
    const dlq_sound *sound = sound_of(first);
    dlq_features *compute = DLQ_FUNCTION(dlq_features, first->model, sound->features);
    while (count) {
        const size_t before = count;
        float *frame = free_frame(first);
        const int is_whole =
            dlq_next_frame(sound, compute, &((dlq_hearing *)first->memory)->framer,
                           PART(first, ring), PART(first, work), &pcm, &count, frame);
        const uint32_t taken = (uint32_t)(before - count);
        for (const dlq_listener *each = first; each < a->end; each++) {
            if (!shares(first, each)) continue;
            dlq_hearing *hearing = each->memory;
            hearing->samples_high += (hearing->samples_low += taken) < taken;
            if (is_whole && each != first)
                memcpy(free_frame(each), frame, (size_t)sound->width * sizeof *frame);
        }
        for (const dlq_listener *each = first; is_whole && each < a->end; each++)
            if (shares(first, each)) take_frame(a, each);
    }
}

static dlq_status check(const dlq_listener *listener, const dlq_listener *first)
{
    if (!listener->model || !listener->context || !listener->memory) return DLQ_ERROR_ARGUMENT;
    const dlq_file *file = listener->model->file;
    if (!file || !file->sound || file->output_count > DLQ_MOST_SOUND_OUTPUTS ||
        sound_of(listener)->rate != sound_of(first)->rate)
        return DLQ_ERROR_MODEL;
    return listener->bytes < sound_of(listener)->memory.bytes || (uintptr_t)listener->memory % 4
               ? DLQ_ERROR_ARENA
               : DLQ_OK;
}

static dlq_status hear(const dlq_listener *listeners, int32_t listener_count, const int16_t *pcm,
                       size_t count, dlq_on_step *on_step, void *user, int is_gated)
{
    if (!listeners || listener_count < 0 || (count && !pcm)) return DLQ_ERROR_ARGUMENT;
    audience a = {listeners, listeners + listener_count, on_step, user, DLQ_OK, is_gated};
    for (const dlq_listener *each = a.all; each < a.end; each++) {
        if ((a.status = check(each, a.all)) != DLQ_OK) return a.status;
        /* Only models that share their frames take their steps in the order of time. */
        if (is_gated && !(shares(a.all, each) && sound_of(a.all)->spotting.classes))
            return DLQ_ERROR_MODEL;
    }
    for (const dlq_listener *each = a.all; each < a.end; each++) {
        const dlq_hearing *hearing = each->memory;
        const dlq_status status = hearing->samples_low | hearing->samples_high
                                      ? DLQ_OK
                                      : dlq_reset(each->model, each->context);
        if (a.status == DLQ_OK) a.status = status;
    }
    for (const dlq_listener *each = a.all; each < a.end; each++) {
        const dlq_listener *first = a.all;
        while (!shares(first, each)) first++;
        if (first == each) serve(&a, first, pcm, count);
    }
    return a.status;
}

dlq_status dlq_listen(const dlq_listener *listeners, int32_t listener_count, const int16_t *pcm,
                      size_t count, dlq_on_step *on_step, void *user)
{
    return hear(listeners, listener_count, pcm, count, on_step, user, 0);
}

dlq_status dlq_listen_gated(const dlq_listener *listeners, int32_t listener_count,
                            const int16_t *pcm, size_t count, dlq_on_step *on_step, void *user)
{
    return hear(listeners, listener_count, pcm, count, on_step, user, 1);
}

const char *dlq_sound_name(const dlq_model *model, int32_t detected)
{
    if (!model || !model->file || !model->file->sound) return "";
    const dlq_sound *sound = DLQ_IN(model->file, dlq_sound, sound);
    return dlq_text_at(sound, sound->spotting.names, sound->spotting.classes, detected);
}
