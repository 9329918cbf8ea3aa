#include "harness.h"

#include <stdlib.h>
#include <string.h>

void harness_copy_rows(void *user, const dlq_progress *progress)
{
    const harness_trace *trace = user;
    size_t row_bytes = progress->output->row_bytes;
    if (trace->offsets[progress->layer] < 0) return;
    for (int32_t y = progress->first_row; y < progress->first_row + progress->row_count; y++)
        memcpy(trace->bytes + trace->offsets[progress->layer] + (size_t)y * row_bytes,
               dlq_row(progress->output, y), row_bytes);
}

dlq_status dlq_harness_run(dlq_context context, int in_blocks, const dlq_frame *frame,
                           const float *inputs, float *outputs, void *state)
{
    const dlq_model *model = &dlq_harness_model;
    const float **input_list = malloc(model->input_count * sizeof *input_list);
    float **output_list = malloc(model->output_count * sizeof *output_list);
    dlq_status status = input_list && output_list ? DLQ_OK : DLQ_ERROR_NO_MEMORY;

    context.state = state, context.state_bytes = model->state_bytes;
    context.block_count = in_blocks ? (int32_t)model->block_count : 1;
    for (int32_t i = 0; i < context.block_count; i++) {
        context.block_bytes[i] = in_blocks ? model->block_bytes[i] : model->arena_bytes;
        context.blocks[i] = malloc(context.block_bytes[i]);
        if (context.blocks[i])
            memset(context.blocks[i], 0xa7, context.block_bytes[i]);
        else
            status = DLQ_ERROR_NO_MEMORY;
    }
    if (status == DLQ_OK) {
        for (uint32_t i = 0; i < model->input_count; inputs += model->input_sizes[i++])
            input_list[i] = inputs;
        for (uint32_t i = 0; i < model->output_count; outputs += model->output_sizes[i++])
            output_list[i] = outputs;
        if (context.observe == harness_meter) harness_meter(context.user, NULL);
        status = dlq_run(model, &context, frame, input_list, output_list);
    }
    for (int32_t i = 0; i < context.block_count; i++) free(context.blocks[i]);
    free(input_list);
    free(output_list);
    return status;
}
