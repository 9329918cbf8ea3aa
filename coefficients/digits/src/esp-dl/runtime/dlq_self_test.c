/* One inference on a seeded input. dlq/emit/self_test.py computes what it must give. */
#include <math.h>

#include "../q16/dlq_fixed.h"
#include "dlq_model.h"

/* The self-test also times an inference, so its loops stay quick among code that is made small. */
#if defined(__GNUC__)
#define QUICK __attribute__((hot, noinline))
#else
#define QUICK
#endif

enum { SEED = 1, WATCHED_IN_A_ROW = 64 };

static inline uint32_t next_random(uint32_t state) { return state * 1664525u + 1013904223u; }

dlq_frame dlq_own_frame(const dlq_model *model, const void *pixels)
{
    return dlq_frame_of(pixels, model->input_sizes[model->image_input], model->image_width,
                        model->image_height, model->image_channels == 1 ? DLQ_GRAY : DLQ_RGB888);
}

static uint32_t input_words(const dlq_model *model, uint32_t input)
{
    uint32_t size = model->input_sizes[input];
    return (int32_t)input == model->image_input ? (size + 3) / 4 : size;
}

/* `low` and `step` are powers of two or multiples of them, so every value is exact. */
static QUICK uint32_t seed_floats(float *values, uint32_t count, const float *range, uint32_t state)
{
    float low = range[0], step = (range[1] - range[0]) * (1.0f / 256);
    for (uint32_t i = 0; i < count; i++) {
        state = next_random(state);
        values[i] = low + step * (float)(int32_t)(state >> 24);
    }
    return state;
}

/* A mask narrows the pixels around the middle grey. */
static QUICK uint32_t seed_pixels(uint32_t *words, uint32_t count, uint32_t mask, uint32_t state)
{
    const uint32_t lowest = ~mask >> 1 & 0x7f7f7f7f;
    for (uint32_t i = 0; i < count; i++) words[i] = ((state = next_random(state)) & mask) + lowest;
    return state;
}

/* Samples are spaced along all the outputs, end to end. */
static DLQ_SMALL int samples_match(const dlq_model *model, float *const *outputs)
{
    const dlq_expectation *expected = &model->self_test;
    const float *sample = expected->samples;
    for (uint32_t output = 0, i = 0; output < model->output_count; output++) {
        for (; i < model->output_sizes[output]; i += expected->sample_step, sample++)
            if (!isnan(*sample) && !(fabsf(outputs[output][i] - *sample) <= expected->tolerance))
                return 0;
        i -= model->output_sizes[output];
    }
    return 1;
}

/* Rotating brings a float's high bits down, where the product spreads them. */
static inline uint32_t mix(uint32_t checksum, uint32_t bits)
{
    return next_random((checksum << 7 | checksum >> 25) ^ bits);
}

static QUICK uint32_t add_to_checksum(uint32_t checksum, const float *values, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        union {
            float value;
            uint32_t bits;
        } output = {values[i]};
        checksum = mix(checksum, output.bits);
    }
    return checksum;
}

static int matches(const dlq_model *model, float *const *outputs)
{
    if (model->self_test.samples) return samples_match(model, outputs);
    uint32_t checksum = 0;
    for (uint32_t i = 0; i < model->output_count; i++)
        checksum = add_to_checksum(checksum, outputs[i], model->output_sizes[i]);
    return checksum == model->self_test.checksum;
}

typedef struct {
    const dlq_context *caller;
    int32_t layer;
    uint32_t checksum;
} watch;

static DLQ_SMALL void watch_rows(void *user, const dlq_progress *done)
{
    watch *seen = user;
    if (done->layer != seen->layer) return;
    if (!done->first_row) seen->checksum = 0; /* another pass */
    int32_t count = dlq_min((int32_t)done->output->row_bytes / 2, WATCHED_IN_A_ROW);
    for (int32_t y = done->first_row; y < done->first_row + done->row_count; y++) {
        const uint16_t *values = dlq_row(done->output, y);
        for (int32_t i = 0; i < count; i++) seen->checksum = mix(seen->checksum, values[i]);
    }
}

static void yield_to_caller(void *user)
{
    const dlq_context *caller = ((const watch *)user)->caller;
    caller->yield(caller->user);
}

static DLQ_SMALL dlq_status run_test(const dlq_model *model, const dlq_context *context,
                                     float *const *inputs, float *const *outputs)
{
    dlq_frame pixels, *frame = NULL;
    const dlq_pattern *patterns = model->self_test.patterns;
    uint32_t state = SEED;
    for (uint32_t i = 0; i < model->input_count; i++) {
        if ((int32_t)i == model->image_input) {
            state = seed_pixels((uint32_t *)(void *)inputs[i], input_words(model, i),
                                model->self_test.pixel_mask, state);
            pixels = dlq_own_frame(model, inputs[i]), frame = &pixels;
        } else if (patterns && patterns[i].count) {
            for (uint32_t j = 0; j < model->input_sizes[i]; j++)
                inputs[i][j] = patterns[i].values[j % patterns[i].count];
        } else {
            const float *range = model->self_test.input_ranges + 2 * i;
            state = seed_floats(inputs[i], model->input_sizes[i], range, state);
        }
    }
    watch seen = {context, model->self_test.watched_layer, 0};
    dlq_context watching = *context;
    watching.user = &seen, watching.most_passes = 0;
    watching.yield = context->yield ? yield_to_caller : NULL;
    watching.observe = seen.layer >= 0 ? watch_rows : NULL;

    dlq_status status = model->state_bytes ? dlq_reset(model, &watching) : DLQ_OK;
    if (status == DLQ_OK)
        status = dlq_run(model, &watching, frame, (const float *const *)inputs, outputs);
    /* A random input may well saturate, and then gives the same bits everywhere too. */
    if (status != DLQ_OK && status != DLQ_ERROR_SATURATED) return status;
    int is_right = seen.checksum == model->self_test.watched_checksum && matches(model, outputs);
    return is_right ? DLQ_OK : DLQ_ERROR_SELF_TEST;
}

dlq_status dlq_self_test_in(const dlq_model *model, const dlq_context *context,
                            float *const *inputs, float *const *outputs)
{
    dlq_context own = *context;
    dlq_status status = run_test(model, context, inputs, outputs);
    dlq_reset(model, &own);
    return status;
}

/* Does the second core's half on this one, which needs no task and cuts the work the same way. */
static void work_here(dlq_helper *self, void (*work)(void *), void *argument)
{
    (void)self, work(argument);
}

static void wait_for_nothing(dlq_helper *self) { (void)self; }

DLQ_SMALL dlq_status dlq_self_test(const dlq_model *model, void *memory, size_t bytes,
                                   float **inputs, float **outputs)
{
    if (!memory) return DLQ_ERROR_ARGUMENT;
    uint32_t words = (model->arena_bytes + model->state_bytes) / 4;
    for (uint32_t i = 0; i < model->input_count; i++) words += input_words(model, i);
    for (uint32_t i = 0; i < model->output_count; i++) words += model->output_sizes[i];
    if (bytes / 4 < words || (uintptr_t)memory % 4) return DLQ_ERROR_ARENA;

    float *next = (float *)memory + model->arena_bytes / 4;
    for (uint32_t i = 0; i < model->input_count; next += input_words(model, i++)) inputs[i] = next;
    for (uint32_t i = 0; i < model->output_count; next += model->output_sizes[i++])
        outputs[i] = next;
    dlq_context context = dlq_arena(memory, model->arena_bytes);
    context.state = next, context.state_bytes = model->state_bytes;
    dlq_status status = run_test(model, &context, inputs, outputs);
    int is_shared = 0;
    for (uint32_t i = 0; i < model->step_count; i++) is_shared |= model->steps[i].split;
    if (status != DLQ_OK || !is_shared) return status;

    dlq_helper helper = {work_here, wait_for_nothing};
    context.helper = &helper;
    memset(memory, 0x5a, 4 * (size_t)words); /* no result may be left over */
    return run_test(model, &context, inputs, outputs);
}
