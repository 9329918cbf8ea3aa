/* One inference on a seeded input. dlq/emit/self_test.py computes what it must give. */
#include <math.h>

#include "../q16/dlq_fixed.h"
#include "dlq_model.h"

enum { SEED = 1 };

static inline uint32_t next_random(uint32_t state) { return state * 1664525u + 1013904223u; }

static uint32_t frame_bytes(const dlq_model *model)
{
    return (uint32_t)(model->image_width * model->image_height * model->image_channels);
}

static uint32_t input_words(const dlq_model *model, uint32_t input)
{
    return (int32_t)input == model->image_input ? (frame_bytes(model) + 3) / 4
                                                : model->input_sizes[input];
}

/* `low` and `step` are powers of two or multiples of them, so every value is exact. */
static uint32_t seed_floats(float *values, uint32_t count, const float *range, uint32_t state)
{
    float low = range[0], step = (range[1] - range[0]) * (1.0f / 256);
    DLQ_UNROLL
    for (uint32_t i = 0; i < count; i++) {
        state = next_random(state);
        values[i] = low + step * (float)(int32_t)(state >> 24);
    }
    return state;
}

static uint32_t seed_pixels(uint32_t *words, uint32_t count, uint32_t state)
{
    for (uint32_t i = 0; i < count; i++) words[i] = state = next_random(state);
    return state;
}

static int matches(const dlq_expectation *expected, const float *outputs, uint32_t count)
{
    if (expected->samples) {
        for (uint32_t i = 0; i * expected->sample_step < count; i++) {
            float error = outputs[i * expected->sample_step] - expected->samples[i];
            if (isnan(expected->samples[i])) continue;
            if (!(error <= expected->tolerance && -error <= expected->tolerance)) return 0;
        }
        return 1;
    }
    /* Rotating brings a float's high bits down, where the product spreads them. */
    uint32_t checksum = 0;
    DLQ_UNROLL
    for (uint32_t i = 0; i < count; i++) {
        union {
            float value;
            uint32_t bits;
        } output = {outputs[i]};
        checksum = next_random((checksum << 7 | checksum >> 25) ^ output.bits);
    }
    return checksum == expected->checksum;
}

dlq_status dlq_self_test(const dlq_model *model, void *memory, size_t bytes, const float **inputs,
                         float **outputs)
{
    if (!memory) return DLQ_ERROR_ARGUMENT;
    uint32_t words = model->arena_bytes / 4, output_words = 0;
    for (uint32_t i = 0; i < model->input_count; i++) words += input_words(model, i);
    for (uint32_t i = 0; i < model->output_count; i++) output_words += model->output_sizes[i];
    if (bytes / 4 < words + output_words || (uintptr_t)memory % 4) return DLQ_ERROR_ARENA;

    float *next = (float *)memory + model->arena_bytes / 4;
    dlq_frame frame;
    uint32_t state = SEED;
    for (uint32_t i = 0; i < model->input_count; next += input_words(model, i++)) {
        inputs[i] = next;
        if ((int32_t)i == model->image_input) {
            state = seed_pixels((uint32_t *)(void *)next, input_words(model, i), state);
            frame = dlq_frame_of(next, frame_bytes(model), model->image_width, model->image_height,
                                 model->image_channels == 1 ? DLQ_GRAY : DLQ_RGB888);
        } else {
            state = seed_floats(next, model->input_sizes[i], model->self_test.input_ranges + 2 * i,
                                state);
        }
    }
    for (uint32_t i = 0; i < model->output_count; next += model->output_sizes[i++])
        outputs[i] = next;

    const dlq_context context = dlq_arena(memory, model->arena_bytes);
    dlq_status status =
        dlq_run(model, &context, model->image_input < 0 ? NULL : &frame, inputs, outputs);
    if (status != DLQ_OK) return status;
    return matches(&model->self_test, outputs[0], output_words) ? DLQ_OK : DLQ_ERROR_SELF_TEST;
}
