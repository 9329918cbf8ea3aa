/* Checks a model's file, and finds its functions. Only firmware that calls this holds every kernel.
 */
#include "../runtime/dlq_passes.h"
#include "dlq_audio.h"
#include "dlq_image.h"
#include "dlq_real.h"
#include "dlq_stream.h"

static dlq_routine *const library[] = {
    NULL,
#define DLQ_KERNEL(name, params, stand_in, measure, iram, flash, idle) (dlq_routine *)name,
#define DLQ_STAND_IN(type, name) (dlq_routine *)name,
#define DLQ_IN_C(type, name, iram, flash) (dlq_routine *)name,
#define DLQ_ON_MAC16(type, name, iram) DLQ_MAC16_OR((dlq_routine *)name, NULL),
#define DLQ_ON_PIE(type, name, iram) DLQ_PIE_OR((dlq_routine *)name, NULL),
#include "dlq_registry.h"
};

static const char *check_bytes(const dlq_file *file, size_t size)
{
    enum { SUMMED_FROM = offsetof(dlq_file, bytes) };
    if ((uintptr_t)file % DLQ_FILE_ALIGNMENT) return "its bytes are not aligned to 16 in memory";
    if (size >= sizeof file->magic && file->magic != DLQ_MAGIC)
        return "it is not a NAME.bin that dlq wrote";
    if (size < sizeof *file || size < file->bytes) return "the file is cut short";
    if (file->bytes < sizeof *file ||
        file->checksum != dlq_crc32(0, &file->bytes, file->bytes - SUMMED_FROM))
        return "the file is damaged: its checksum is wrong";
    if (file->layout != DLQ_LAYOUT)
        return "the file was made for the kernels of another version of dlq; save its folder again "
               "with the version that this firmware has";
    return NULL;
}

static int lies_within(uint32_t room, uint32_t offset, uint64_t count, uint64_t size)
{
    return offset <= room && count * size <= room - offset;
}

#define HOLDS(file, offset, count, type)                                                           \
    ((offset) % 2 == 0 && lies_within((file)->fast_at, (uint32_t)(offset), count, sizeof(type)))

static int has_tables(const dlq_file *file)
{
    return file->fast_at <= file->bytes && file->import_count <= DLQ_MOST_IMPORTS &&
           file->block_count <= DLQ_MAX_BLOCKS && file->input_count && file->output_count &&
           HOLDS(file, file->imports, file->import_count, dlq_import) &&
           HOLDS(file, file->ports, (uint64_t)file->input_count + file->output_count, dlq_port) &&
           HOLDS(file, file->block_bytes, file->block_count, uint32_t) &&
           HOLDS(file, file->rings, file->ring_count, dlq_ring_place) &&
           HOLDS(file, file->steps, file->step_count, dlq_step) &&
           HOLDS(file, file->layers, file->layer_count, dlq_layer) &&
           HOLDS(file, file->labels, file->label_count, dlq_text);
}

/* Its last row may end `short_by` bytes early. */
static int has_room(const dlq_file *file, const dlq_operand *at, uint32_t short_by)
{
    const uint64_t bytes = (uint64_t)at->row_count * at->row_bytes - short_by;
    switch (at->home) {
    case DLQ_IN_ARENA:
        return at->block < file->block_count &&
               lies_within(file->arena_bytes, at->offset, bytes, 1) &&
               lies_within(DLQ_IN(file, uint32_t, block_bytes)[at->block], at->block_offset, bytes,
                           1);
    case DLQ_IN_INPUT:
        return at->index < file->input_count;
    case DLQ_IN_OUTPUT:
        return at->index < file->output_count;
    }
    return at->offset < (at->home == DLQ_IN_STATE ? file->state_bytes : file->fast_at);
}

static int is_consistent(const dlq_file *file, const dlq_layer *layer)
{
    const int count = layer->input_count + 1 + !!(layer->flags & DLQ_HAS_SCRATCH);
    int is_sound = layer->input_count <= DLQ_MAX_INPUTS &&
                   layer->kernel - 1u < file->import_count &&
                   (uint32_t)layer->params <
                       (layer->flags & DLQ_FAST ? file->bytes - file->fast_at : file->fast_at) &&
                   HOLDS(file, layer->leeway, 1, dlq_leeway) &&
                   HOLDS(file, layer->operands, (uint32_t)count, dlq_operand);
    for (int i = 0; is_sound && i < count; i++) {
        const dlq_operand *at = dlq_operands_of(file, layer) + i;
        const int is_part =
            i == layer->input_count && layer->flags & DLQ_AMONG_OTHERS && layer->columns > 0;
        is_sound = has_room(
            file, at,
            is_part ? at->row_bytes / (uint32_t)layer->columns - 2 * (uint32_t)layer->channels : 0);
    }
    return is_sound;
}

static const char *check_plan(const dlq_file *file)
{
    if (!has_tables(file)) return "the file is inconsistent: a table lies outside it";
    for (uint32_t i = 0; i < file->layer_count; i++)
        if (!is_consistent(file, dlq_layer_at(file, i)))
            return "the file is inconsistent: a layer reaches outside its memory";
    for (uint32_t i = 0; i < file->step_count; i++)
        if (DLQ_IN(file, dlq_step, steps)[i].layer >= file->layer_count)
            return "the file is inconsistent: a step has no layer";
    return NULL;
}

static dlq_routine *look_up(uint32_t place)
{
    return place < sizeof library / sizeof *library ? library[place] : NULL;
}

static const char *find_functions(dlq_model *model, const dlq_file *file)
{
    const dlq_import *import = DLQ_IN(file, dlq_import, imports);
    const int takes_twins = DLQ_LANE_SHIFTS_OR(0, file->has_lane_shifts);
    for (uint32_t i = 1; i <= file->import_count; i++, import++) {
        dlq_routine *own = look_up(import->function), *twin = look_up(import->twin);
        if (!(model->functions[i] = own && !(twin && takes_twins) ? own : twin))
            return "the file needs a kernel that this firmware lacks";
    }
    return NULL;
}

dlq_status dlq_open(dlq_model *model, const void *bytes, size_t size)
{
    if (!model) return DLQ_ERROR_ARGUMENT;
    memset(model, 0, sizeof *model);
    model->error = "there are no bytes to open";
    if (!bytes) return DLQ_ERROR_ARGUMENT;
    if ((model->error = check_bytes(bytes, size)) || (model->error = check_plan(bytes)) ||
        (model->error = find_functions(model, bytes)))
        return DLQ_ERROR_MODEL;
    model->file = bytes, model->fast = DLQ_AT(void, bytes, model->file->fast_at);
    return DLQ_OK;
}
