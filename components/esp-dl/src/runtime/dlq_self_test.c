/* One inference on a seeded input. dlq/emit/self_test.py computes what it must give. */
#include <math.h>

#include "../port/dlq_port_memory.h"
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

static inline const dlq_port *port_at(const dlq_file *file, uint32_t number)
{
    return DLQ_IN(file, dlq_port, ports) + number;
}

/* Inputs count first, and then outputs. */
static inline uint32_t words_of(const dlq_file *file, uint32_t port)
{
    uint32_t size = port_at(file, port)->size;
    return (int32_t)port == file->image_input ? (size + 3) / 4 : size;
}

/* `low` and `step` are powers of two or multiples of them, so every value is exact. */
static QUICK uint32_t seed_floats(float *values, const dlq_port *port, uint32_t state)
{
    float low = port->low, step = (port->high - low) * (1.0f / 256);
    for (uint32_t i = 0, count = port->size; i < count; i++) {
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
static inline int samples_match(const dlq_file *file, float *const *outputs)
{
    const dlq_expectation *expected = &file->self_test;
    const float *sample = DLQ_AT(float, file, expected->samples);
    for (uint32_t output = 0, i = 0; output < file->output_count; output++) {
        const uint32_t size = port_at(file, file->input_count + output)->size;
        for (; i < size; i += expected->sample_step, sample++)
            if (!isnan(*sample) && !(fabsf(outputs[output][i] - *sample) <= expected->tolerance))
                return 0;
        i -= size;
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

static inline int matches(const dlq_file *file, float *const *outputs)
{
    if (file->self_test.samples) return samples_match(file, outputs);
    uint32_t checksum = 0;
    for (uint32_t i = 0; i < file->output_count; i++)
        checksum =
            add_to_checksum(checksum, outputs[i], port_at(file, file->input_count + i)->size);
    return checksum == file->self_test.checksum;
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
    const dlq_file *file = model->file;
    dlq_frame pixels, *frame = NULL;
    uint32_t state = SEED;
    for (uint32_t i = 0; i < file->input_count; i++) {
        const dlq_port *port = port_at(file, i);
        if ((int32_t)i == file->image_input) {
            state = seed_pixels((uint32_t *)(void *)inputs[i], words_of(file, i),
                                file->self_test.pixel_mask, state);
            pixels = dlq_frame_of(inputs[i], port->size, file->image_width, file->image_height,
                                  file->image_channels == 1 ? DLQ_GRAY : DLQ_RGB888);
            frame = &pixels;
        } else if (port->pattern) {
            for (uint32_t j = 0; j < port->size; j++)
                inputs[i][j] = DLQ_AT(float, file, port->pattern)[j % port->pattern_count];
        } else {
            state = seed_floats(inputs[i], port, state);
        }
    }
    watch seen = {context, file->self_test.watched_layer, 0};
    dlq_context watching = *context;
    watching.user = &seen, watching.most_passes = 0;
    watching.yield = context->yield ? yield_to_caller : NULL;
    watching.observe = seen.layer >= 0 ? watch_rows : NULL;

    dlq_status status = file->state_bytes ? dlq_reset(model, &watching) : DLQ_OK;
    if (status == DLQ_OK)
        status = dlq_run(model, &watching, frame, (const float *const *)inputs, outputs);
    /* A random input may well saturate, and then gives the same bits everywhere too. */
    if (status != DLQ_OK && status != DLQ_ERROR_SATURATED) return status;
    int is_right = seen.checksum == file->self_test.watched_checksum && matches(file, outputs);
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

dlq_status dlq_self_test_with(const dlq_model *model, const dlq_context *context)
{
    if (!model || !context) return DLQ_ERROR_ARGUMENT;
    const dlq_file *file = model->file;
    if (!file) return DLQ_ERROR_MODEL;
    /* Each array is a block of its own, as the heap is in pieces. */
    const uint32_t count = file->input_count + file->output_count;
    float *arrays[count];
    memset(arrays, 0, sizeof arrays);
    dlq_status status = DLQ_OK;
    for (uint32_t i = 0; i < count; i++)
        if (!(arrays[i] = dlq_port_alloc(4 * words_of(file, i)))) status = DLQ_ERROR_NO_MEMORY;
    if (status == DLQ_OK)
        status = dlq_self_test_in(model, context, arrays, arrays + file->input_count);
    for (uint32_t i = 0; i < count; i++) dlq_port_free(arrays[i]);
    return status;
}

/* Does the second core's half on this one, which needs no task and cuts the work the same way. */
static void work_here(dlq_helper *self, void (*work)(void *), void *argument)
{
    (void)self, work(argument);
}

static void wait_for_nothing(dlq_helper *self) { (void)self; }

DLQ_SMALL dlq_status dlq_self_test(const dlq_model *model, void *memory, size_t bytes)
{
    if (!model || !memory) return DLQ_ERROR_ARGUMENT;
    const dlq_file *file = model->file;
    if (!file) return DLQ_ERROR_MODEL;
    if (bytes < file->self_test.bytes || (uintptr_t)memory % 4) return DLQ_ERROR_ARENA;

    const uint32_t count = file->input_count + file->output_count;
    float *arrays[count], *next = (float *)memory + file->arena_bytes / 4;
    memset(arrays, 0, sizeof arrays);
    for (uint32_t i = 0; i < count; next += words_of(file, i++)) arrays[i] = next;
    dlq_context context = dlq_arena(memory, file->arena_bytes);
    context.state = next, context.state_bytes = file->state_bytes;
    dlq_status status = run_test(model, &context, arrays, arrays + file->input_count);
    int is_shared = 0;
    for (uint32_t i = 0; i < file->step_count; i++)
        is_shared |= DLQ_IN(file, dlq_step, steps)[i].split;
    if (status != DLQ_OK || !is_shared) return status;

    dlq_helper helper = {work_here, wait_for_nothing};
    context.helper = &helper;
    memset(memory, 0x5a, file->self_test.bytes); /* no result may be left over */
    return run_test(model, &context, arrays, arrays + file->input_count);
}
