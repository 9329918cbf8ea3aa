#include "../port/dlq_port_memory.h"
#include "dlq_passes.h"

dlq_context dlq_arena(void *memory, size_t bytes)
{
    dlq_context context = {
        .blocks = {memory}, .block_bytes = {bytes}, .block_count = 1, .saturated_layer = -1};
    return context;
}

static dlq_status allocate_blocks(dlq_context *context, const dlq_file *file)
{
    const int is_internal = file->internal_blocks == file->block_count;
    *context = dlq_arena(is_internal ? dlq_port_alloc_internal(file->arena_bytes) : NULL,
                         file->arena_bytes);
    if (context->blocks[0] || file->arena_bytes == 0) return DLQ_OK;

    /* The largest blocks come first, while the heap has the most room. */
    for (uint32_t i = 0; i < file->block_count; i++) {
        const size_t bytes = DLQ_IN(file, uint32_t, block_bytes)[i];
        void *block = i < file->internal_blocks ? NULL : dlq_port_alloc_external(bytes);
        context->block_count = (int32_t)i + 1, context->block_bytes[i] = bytes;
        context->blocks[i] = block ? block : dlq_port_alloc(bytes);
        if (!context->blocks[i]) {
            dlq_arena_free(context);
            return DLQ_ERROR_NO_MEMORY;
        }
    }
    return DLQ_OK;
}

dlq_status dlq_arena_alloc(dlq_context *context, const dlq_model *model)
{
    if (!context || !model) return DLQ_ERROR_ARGUMENT;
    const dlq_file *file = model->file;
    *context = dlq_arena(NULL, 0);
    if (!file) return DLQ_ERROR_MODEL;
    dlq_status status = allocate_blocks(context, file);
    if (status == DLQ_OK && file->state_bytes) {
        context->state = context->allocated_state = dlq_port_alloc(file->state_bytes);
        context->state_bytes = file->state_bytes;
        status = context->state ? dlq_reset(model, context) : DLQ_ERROR_NO_MEMORY;
    }
    if (status == DLQ_OK) status = dlq_check_memory(context);
    if (status == DLQ_OK && file->is_copied &&
        (context->copy = dlq_port_alloc_external(file->fast_at + DLQ_FILE_ALIGNMENT)))
        memcpy(dlq_copy_in(context), file, file->fast_at);
    if (status != DLQ_OK) dlq_arena_free(context);
    return status;
}

void dlq_arena_free(dlq_context *context)
{
    if (context && context->allocated_state) {
        dlq_port_free(context->allocated_state);
        context->state = context->allocated_state = NULL;
    }
    if (context) dlq_port_free(context->copy), context->copy = NULL;
    while (context && context->block_count > 0) {
        context->block_count--;
        dlq_port_free(context->blocks[context->block_count]);
        context->blocks[context->block_count] = NULL;
    }
}

dlq_status dlq_check_memory(const dlq_context *context)
{
    if (!context) return DLQ_ERROR_ARGUMENT;
    return dlq_loses_writes(context) ? DLQ_ERROR_PSRAM : DLQ_OK;
}
