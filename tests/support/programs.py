"""C programs that test any generated model named `net`."""

# Runs in an arena of exactly the stated size, full of garbage. It checks that each step
# changes only its own rows and scratch.
GUARDED_RUN = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "dlq_model.h"
#include "net.h"

static uint8_t *arena, *before;

static void allow(size_t at, size_t count) { memcpy(before + at, arena + at, count); }

static void compare(size_t at, size_t count)
{
    if (!memcmp(arena + at, before + at, count)) return;
    printf("a layer wrote outside its rows, from byte %u on\n", (unsigned)at);
    exit(1);
}

static void for_row(const dlq_operand *operand, uint32_t row, const dlq_layer *among,
                    void (*act)(size_t, size_t))
{
    size_t at = -(uintptr_t)arena & (net_model.file->alignment - 1);
    at += operand->offset + (size_t)(row % operand->row_count) * operand->row_bytes;
    if (operand->home == DLQ_IN_ARENA && !among) act(at, operand->row_bytes);
    for (int32_t x = 0; among && x < among->columns; x++)
        act(at + x * (operand->row_bytes / among->columns), 2 * among->channels);
}

static void for_what_it_writes(uint32_t number, void (*act)(size_t, size_t))
{
    const dlq_file *file = net_model.file;
    const dlq_step *step = DLQ_IN(file, dlq_step, steps) + number % file->step_count;
    const dlq_layer *layer = DLQ_IN(file, dlq_layer, layers) + step->layer;
    const dlq_operand *output = DLQ_AT(dlq_operand, file, layer->operands) + layer->input_count;
    const dlq_layer *among = layer->flags & DLQ_AMONG_OTHERS ? layer : NULL;
    for (uint32_t y = 0; y < step->row_count; y++) for_row(output, step->first_row + y, among, act);
    if (layer->flags & DLQ_HAS_SCRATCH) for_row(output + 1, 0, NULL, act);
}

/* Each byte is compared before it may next change, and all are at the end. */
static void check(void *user, const dlq_progress *done)
{
    static uint32_t steps;
    (void)user, (void)done;
    for_what_it_writes(steps, allow);
    for_what_it_writes(++steps, compare);
}

int main(void)
{
    static const float *inputs[1000];
    static float *outputs[1000];
    /* Aligned to 4 bytes and no more. */
    arena = memset((uint8_t *)malloc(NET_ARENA_BYTES + 4) + 4, 0x5b, NET_ARENA_BYTES);
    before = memset(malloc(NET_ARENA_BYTES), 0x5b, NET_ARENA_BYTES);
    for (uint32_t i = 0; i < net_model.file->input_count; i++) {
        const dlq_port *port = DLQ_IN(net_model.file, dlq_port, ports) + i;
        float *values = malloc(4 * port->size);
        for (uint32_t j = 0; j < port->size; j++) values[j] = j % 3 ? port->low : port->high;
        inputs[i] = values;
    }
    for (uint32_t i = 0; i < net_model.file->output_count; i++)
        outputs[i] = malloc(4 * dlq_output(&net_model, (int32_t)i).size);

    dlq_context context = dlq_arena(arena, NET_ARENA_BYTES - 1);
    if (dlq_run(&net_model, &context, NULL, inputs, outputs) != DLQ_ERROR_ARENA) return 2;
    context = dlq_arena(arena, NET_ARENA_BYTES);
    context.observe = check;
    dlq_status status = dlq_run(&net_model, &context, NULL, inputs, outputs);
    if (status != (context.saturated_layer < 0 ? DLQ_OK : DLQ_ERROR_SATURATED)) return 3;
    compare(0, NET_ARENA_BYTES - 2 * net_model.file->layer_count); /* but the offsets */

    void *memory = malloc(NET_SELF_TEST_BYTES);
    if (net_self_test(memory, NET_SELF_TEST_BYTES - 1) != DLQ_ERROR_ARENA) return 4;
    if (net_self_test(memory, NET_SELF_TEST_BYTES) != DLQ_OK) return 5;
    free(memory), free(arena - 4), free(before);
    puts("clean");
    return 0;
}
"""

# The self-test of the model NAME on two threads, in an arena of exactly its size.
TWO_CORE_SELF_TEST = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include "dlq_model.h"

extern const dlq_model NAME_model;
static pthread_t thread;
static void (*task)(void *);

static void *run_task(void *argument) { return task(argument), NULL; }

static void start(dlq_helper *helper, void (*work)(void *), void *argument)
{
    (void)helper, task = work;
    if (pthread_create(&thread, NULL, run_task, argument)) exit(2);
}

static void wait_for(dlq_helper *helper) { (void)helper, pthread_join(thread, NULL); }

int main(void)
{
    static float *inputs[1000], *outputs[1000];
    const dlq_model *model = &NAME_model;
    const dlq_facts facts = dlq_describe(model);
    for (int32_t i = 0; i < facts.input_count; i++)
        inputs[i] = malloc(4 * dlq_input(model, i).size);
    for (int32_t i = 0; i < facts.output_count; i++)
        outputs[i] = malloc(4 * dlq_output(model, i).size);
    dlq_helper helper = {.start = start, .wait = wait_for};
    void *arena = malloc(facts.arena_bytes);
    dlq_context context = dlq_arena(arena, facts.arena_bytes);
    context.helper = &helper;
    puts(dlq_self_test_in(model, &context, inputs, outputs) == DLQ_OK ? "passed" : "failed");
    free(arena);
    return 0;
}
"""
