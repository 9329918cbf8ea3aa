/* Serves one model to dlq/engines/board.py. docs/boards.md has the requests and replies. */
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "chip.h"
#include "dlq_model.h"
#include "serial_link.h"

enum {
    RUN = 1,
    AS_PIXELS = 2,
    TWO_CORES = 4,
    TRACE = 8,
    TIME = 16,
    RESET = 32
}; /* a request's flags */
enum { CYCLES_BETWEEN_RESTS = 1 << 28 }; /* about a second */

extern const dlq_model RUNNER_MODEL;
static const dlq_model *const model = &RUNNER_MODEL;

typedef struct {
    uint32_t flags;
    float **inputs, **outputs;
    uint64_t *layer_cycles, step_cycles;
    uint32_t last_count, unrested_cycles;
} inference;

static uint32_t input_bytes(const inference *job, uint32_t input)
{
    int is_pixels = job->flags & AS_PIXELS && (int32_t)input == model->image_input;
    return model->input_sizes[input] * (is_pixels ? 1 : 4);
}

/* Each buffer is a block of its own, as the heap is in pieces. */
static int allocate(inference *job)
{
    job->inputs = calloc(model->input_count, sizeof *job->inputs);
    job->outputs = calloc(model->output_count, sizeof *job->outputs);
    job->layer_cycles = calloc(model->layer_count, sizeof *job->layer_cycles);
    if (!job->inputs || !job->outputs || !job->layer_cycles) return 0;
    /* The self-test fills whole words. */
    for (uint32_t i = 0; i < model->input_count; i++)
        if (!(job->inputs[i] = malloc((input_bytes(job, i) + 3) / 4 * 4))) return 0;
    for (uint32_t i = 0; i < model->output_count; i++)
        if (!(job->outputs[i] = malloc(4 * model->output_sizes[i]))) return 0;
    return 1;
}

static void release(inference *job)
{
    for (uint32_t i = 0; job->inputs && i < model->input_count; i++) free(job->inputs[i]);
    for (uint32_t i = 0; job->outputs && i < model->output_count; i++) free(job->outputs[i]);
    free(job->inputs), free(job->outputs), free(job->layer_cycles);
}

/* Runs between tiles, long before the counter can wrap. Rests are not counted. */
static void count_cycles(void *user)
{
    inference *job = user;
    uint32_t elapsed = chip_cycles() - job->last_count;
    job->last_count += elapsed, job->step_cycles += elapsed, job->unrested_cycles += elapsed;
    if (job->unrested_cycles < CYCLES_BETWEEN_RESTS) return;
    chip_rest();
    job->unrested_cycles = 0, job->last_count = chip_cycles();
}

static void time_step(void *user, const dlq_progress *done)
{
    inference *job = user;
    count_cycles(job);
    job->layer_cycles[done->layer] += job->step_cycles;
    job->step_cycles = 0;
}

static void trace_step(void *user, const dlq_progress *done)
{
    const dlq_layer *layer = &model->layers[done->layer];
    uint32_t row_bytes = done->output->row_bytes;
    const uint32_t header[] = {(uint32_t)done->layer, (uint32_t)done->first_row * row_bytes,
                               (uint32_t)done->row_count * row_bytes};
    (void)user;
    const int home = layer->operands[layer->input_count].home;
    if (home == DLQ_IN_OUTPUT || home == DLQ_IN_STATE) return;
    link_put(header, sizeof header);
    for (int32_t y = done->first_row; y < done->first_row + done->row_count; y++)
        link_put(dlq_row(done->output, y), row_bytes);
}

static dlq_context with_hooks(dlq_context context, inference *job)
{
    context.yield = count_cycles;
    context.observe = job->flags & TRACE ? trace_step : job->flags & TIME ? time_step : NULL;
    context.user = job;
    if (!(job->flags & TWO_CORES)) context.helper = NULL;
    job->last_count = chip_cycles();
    return context;
}

static dlq_status self_test(dlq_context context, uint32_t flags)
{
    inference job = {.flags = AS_PIXELS | flags};
    dlq_status status = allocate(&job) ? DLQ_OK : DLQ_ERROR_NO_MEMORY;
    context = with_hooks(context, &job);
    if (status == DLQ_OK) status = dlq_self_test_in(model, &context, job.inputs, job.outputs);
    release(&job);
    return status;
}

static dlq_status run(dlq_context context, inference *job)
{
    if (!allocate(job)) return DLQ_ERROR_NO_MEMORY;
    for (uint32_t i = 0; i < model->input_count; i++)
        if (!link_get(job->inputs[i], input_bytes(job, i))) return DLQ_ERROR_ARGUMENT;
    link_confirm();

    dlq_frame pixels, *frame = NULL;
    if (job->flags & AS_PIXELS && model->image_input >= 0)
        pixels = dlq_own_frame(model, job->inputs[model->image_input]), frame = &pixels;
    context = with_hooks(context, job);
    dlq_status status =
        dlq_run(model, &context, frame, (const float *const *)job->inputs, job->outputs);
    if (status != DLQ_OK && status != DLQ_ERROR_SATURATED) return status;

    if (job->flags & TIME) link_put(job->layer_cycles, model->layer_count * sizeof(uint64_t));
    for (uint32_t i = 0; i < model->output_count; i++)
        link_put(job->outputs[i], 4 * model->output_sizes[i]);
    return status;
}

void runner_serve(void)
{
    chip_open();
    dlq_context context;
    dlq_status tested = dlq_arena_alloc(&context, model);
    context.helper = dlq_helper_create();
    if (tested == DLQ_OK) tested = self_test(context, 0);
    if (tested == DLQ_OK && context.helper) tested = self_test(context, TWO_CORES);
    printf("dlq runner: %s, self-test: %s\n", model->name, dlq_status_text(tested));

    for (;;) {
        inference job = {0};
        link_await_request();
        if (!link_get(&job.flags, sizeof job.flags)) continue;
        if (job.flags & RUN) {
            uint32_t status = run(context, &job);
            release(&job);
            link_put(&status, sizeof status);
        } else {
            const uint32_t facts[] = {model->id, tested};
            if (job.flags & RESET) dlq_reset(model, &context);
            link_put(facts, sizeof facts);
            link_put(model->name, strlen(model->name) + 1);
            link_put(dlq_kernels(), strlen(dlq_kernels()));
        }
        link_end_reply();
    }
}

#ifndef ARDUINO
void app_main(void) { runner_serve(); }
#endif
