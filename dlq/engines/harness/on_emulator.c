/* The emulator engine's program: reads the file `request`, and writes the file `reply`. */
#include <stdio.h>
#include <stdlib.h>

#include "../xtensa/meter.h"
#include "harness.h"

enum { RUN, TRACE, TIME_STEPS, SELF_TEST, TIME_SELF_TEST };

/* As _Request in emulator.py. The trace offsets, the pixels, the state and each sample's inputs
 * follow. */
typedef struct {
    int32_t mode, samples, input_floats, output_floats, trace_bytes, self_test_bytes;
    int32_t two_cores, most_passes, in_blocks, pixel_bytes, state_bytes, frame[7];
} request;

void harness_meter(void *user, const dlq_progress *progress)
{
    (void)user;
    if (progress) METER_STOP();
    METER_START();
}

/* There is one core, so the second core's half runs first, between marks of its own. */
static void run_half(dlq_helper *self, void (*work)(void *), void *argument)
{
    (void)self;
    METER_STOP();
    METER_START();
    work(argument);
    METER_STOP();
    METER_START();
}

static void await_half(dlq_helper *self) { (void)self; }

static void *read_part(FILE *file, size_t bytes)
{
    void *part = malloc(bytes + 1);
    if (!part || fread(part, 1, bytes, file) != bytes) exit(2);
    return part;
}

static void run_self_test(const request *asked, FILE *reply)
{
    const size_t bytes = (size_t)asked->self_test_bytes;
    const int32_t status = dlq_harness_self_test(malloc(bytes), bytes);
    fwrite(&status, sizeof status, 1, reply);
}

/* Its run on one core. Replies with the status and the bytes of stack that the call reached. */
static void time_self_test(FILE *reply)
{
    enum { WORDS = 4096, PAINT = 0x5a5aa5a5, OWN_SPILLS = 4 };
    const dlq_model *model = &dlq_harness_model;
    float **inputs = malloc(4 * model->input_count), **outputs = malloc(4 * model->output_count);
    for (uint32_t i = 0; i < model->input_count; i++) inputs[i] = malloc(4 * model->input_sizes[i]);
    for (uint32_t i = 0; i < model->output_count; i++)
        outputs[i] = malloc(4 * model->output_sizes[i]);
    dlq_context context = dlq_arena(malloc(model->arena_bytes + 1), model->arena_bytes);
    context.state_bytes = model->state_bytes, context.state = malloc(model->state_bytes);
    volatile uint32_t *stack;
    __asm__ volatile("addi %0, sp, 0" : "=r"(stack));
    for (int i = OWN_SPILLS + 1; i <= WORDS; i++) stack[-i] = PAINT;
    METER_START();
    dlq_status status = dlq_self_test_in(model, &context, inputs, outputs);
    METER_STOP();
    int depth = WORDS;
    while (stack[-depth] == PAINT) depth--;
    const int32_t result[] = {status, 4 * depth};
    fwrite(result, sizeof result, 1, reply);
}

/* Replies to each sample with the status, the outputs and the trace, and last with the state. */
static void run_samples(const request *asked, FILE *file, FILE *reply)
{
    const int32_t *f = asked->frame;
    harness_trace trace = {read_part(file, 4 * dlq_harness_model.layer_count),
                           malloc((size_t)asked->trace_bytes + 1)};
    const dlq_frame frame = {read_part(file, (size_t)asked->pixel_bytes),
                             (size_t)asked->pixel_bytes,
                             f[0],
                             f[1],
                             (dlq_pixel_format)f[2],
                             {f[3], f[4], f[5], f[6]}};
    void *state = read_part(file, (size_t)asked->state_bytes);
    float *outputs = malloc(4 * (size_t)asked->output_floats);
    dlq_helper helper = {run_half, await_half};
    dlq_context context = dlq_arena(NULL, 0);
    context.most_passes = asked->most_passes;
    if (asked->two_cores) context.helper = &helper;
    if (asked->mode == TRACE) context.observe = harness_copy_rows, context.user = &trace;
    if (asked->mode == TIME_STEPS) context.observe = harness_meter;

    for (int32_t i = 0; i < asked->samples; i++) {
        float *inputs = read_part(file, 4 * (size_t)asked->input_floats);
        int32_t status = dlq_harness_run(
            context, asked->in_blocks, asked->pixel_bytes ? &frame : NULL, inputs, outputs, state);
        fwrite(&status, 4, 1, reply);
        fwrite(outputs, 4, (size_t)asked->output_floats, reply);
        fwrite(trace.bytes, 1, (size_t)asked->trace_bytes, reply);
        free(inputs);
    }
    fwrite(state, 1, (size_t)asked->state_bytes, reply);
}

int main(void)
{
    FILE *file = fopen("request", "rb"), *reply = fopen("reply", "wb");
    if (!file || !reply) return 2;
    const request *asked = read_part(file, sizeof *asked);
    if (asked->mode == SELF_TEST)
        run_self_test(asked, reply);
    else if (asked->mode == TIME_SELF_TEST)
        time_self_test(reply);
    else
        run_samples(asked, file, reply);
    return fclose(reply);
}
