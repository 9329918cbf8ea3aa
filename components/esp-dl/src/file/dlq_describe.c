/* What a model tells of itself. */
#include <string.h>

#include "dlq_audio.h"
#include "dlq_detect.h"

dlq_facts dlq_describe(const dlq_model *model)
{
    dlq_facts facts = {.name = "", .chip = "", .image_input = -1};
    const dlq_file *file = model ? model->file : NULL;
    if (!file) return facts;
    facts.name = DLQ_IN(file, char, name), facts.chip = DLQ_IN(file, char, chip);
    facts.id = file->id;
    facts.file_bytes = file->bytes, facts.fast_bytes = file->bytes - file->fast_at;
    facts.arena_bytes = file->arena_bytes, facts.state_bytes = file->state_bytes;
    facts.self_test_bytes = file->self_test.bytes;
    facts.input_count = (int32_t)file->input_count,
    facts.output_count = (int32_t)file->output_count;
    facts.label_count = (int32_t)file->label_count;
    facts.image_input = file->image_input;
    facts.image_width = file->image_width, facts.image_height = file->image_height;
    facts.feature_count = file->readings.feature_count;
    facts.window = file->readings.window, facts.hop = file->readings.hop;
    if (file->sound) {
        const dlq_sound *sound = DLQ_IN(file, dlq_sound, sound);
        facts.sample_rate = sound->rate, facts.listener_bytes = sound->memory.bytes;
        facts.threshold = sound->spotting.threshold;
    }
    if (file->head) {
        const dlq_head *head = DLQ_IN(file, dlq_head, head);
        facts.class_count = head->class_count, facts.landmark_count = head->point_count;
        facts.threshold = head->min_score;
    }
    return facts;
}

static dlq_array array_at(const dlq_model *model, int32_t number, int is_output)
{
    const dlq_file *file = model ? model->file : NULL;
    if (!file || (uint32_t)number >= (is_output ? file->output_count : file->input_count))
        return (dlq_array){"", 0, 0, NULL};
    const dlq_port *port =
        DLQ_IN(file, dlq_port, ports) + (is_output ? file->input_count : 0) + number;
    return (dlq_array){DLQ_AT(char, file, port->name), port->size, port->rank,
                       DLQ_AT(int32_t, file, port->shape)};
}

dlq_array dlq_input(const dlq_model *model, int32_t number) { return array_at(model, number, 0); }

dlq_array dlq_output(const dlq_model *model, int32_t number) { return array_at(model, number, 1); }

const char *dlq_label(const dlq_model *model, int32_t number)
{
    const dlq_file *file = model ? model->file : NULL;
    return file ? dlq_text_at(file, file->labels, (int32_t)file->label_count, number) : "";
}

const char *dlq_feature_name(const dlq_model *model, int32_t number)
{
    const dlq_file *file = model ? model->file : NULL;
    return file ? dlq_text_at(file, file->readings.names, file->readings.feature_count, number)
                : "";
}

dlq_status dlq_use_fast_memory(dlq_model *model, void *memory, size_t bytes)
{
    if (!model || !memory) return DLQ_ERROR_ARGUMENT;
    if (!model->file) return DLQ_ERROR_MODEL;
    const size_t needed = model->file->bytes - model->file->fast_at;
    if (bytes < needed || (uintptr_t)memory % DLQ_FILE_ALIGNMENT) return DLQ_ERROR_ARENA;
    model->fast = memmove(memory, model->fast, needed);
    return DLQ_OK;
}
