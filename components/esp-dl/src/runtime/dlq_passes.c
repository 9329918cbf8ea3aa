/* Runs a model again with more room for what did not fit. dlq/core/offsets.py has the rules. */
#include "dlq_passes.h"

#include "../shifted/dlq_rescale.h"

int8_t *dlq_marks(const dlq_file *file, const dlq_context *context)
{
    const uint32_t bytes =
        context->block_count == 1 ? file->arena_bytes : *DLQ_IN(file, uint32_t, block_bytes);
    return (int8_t *)context->blocks[0] + bytes - 2 * file->layer_count;
}

DLQ_SMALL int dlq_is_quiet(const dlq_file *file, const dlq_memory *m, uint32_t input)
{
    const dlq_port *port = DLQ_IN(file, dlq_port, ports) + input;
    if (dlq_is_within(port->quiet_below, 0)) return 0;
    for (uint32_t i = 0; i < port->size; i++)
        if (!dlq_is_within(m->inputs[input][i], port->quiet_below)) return 0;
    return 1;
}

static DLQ_COLD DLQ_SMALL const dlq_leeway *leeway_of(const dlq_file *file, uint32_t number)
{
    return DLQ_AT(dlq_leeway, file, dlq_layer_at(file, number)->leeway);
}

/* What a layer's inputs have in `by_layer`. Returns the largest. */
static DLQ_COLD DLQ_SMALL int32_t gather(const dlq_file *file, uint32_t number,
                                         const int8_t *by_layer, int32_t *own)
{
    const dlq_layer *layer = dlq_layer_at(file, number);
    const dlq_operand *operand = dlq_operands_of(file, layer);
    int32_t largest = INT8_MIN;
    for (int32_t i = 0; i < layer->input_count; i++, operand++) {
        const int has_writer = operand->home != DLQ_IN_INPUT && operand->index != DLQ_NO_LAYER;
        largest = dlq_max(largest, own[i] = has_writer ? by_layer[operand->index] : 0);
    }
    return largest;
}

DLQ_SMALL void dlq_shift_layer(const dlq_model *model, dlq_layer *layer, const int8_t *offsets,
                               int32_t number, dlq_shifts *shifts)
{
    const dlq_leeway *leeway = DLQ_AT(dlq_leeway, model->file, layer->leeway);
    const int32_t out = offsets[number];
    *shifts = (dlq_shifts){.out = out, .kernel = DLQ_FUNCTION(dlq_kernel, model, layer->kernel)};
    gather(model->file, (uint32_t)number, offsets, shifts->in);
    if (!leeway->shifted || !(out | shifts->in[0] | shifts->in[1] | shifts->in[2] | shifts->in[3]))
        return;
    shifts->low = dlq_clamp(dlq_rescale(leeway->low, out), INT16_MIN, INT16_MAX);
    shifts->high = dlq_clamp(dlq_rescale(leeway->high, out), INT16_MIN, INT16_MAX);
    shifts->least_shift = leeway->least_shift;
    layer->kernel = leeway->shifted, layer->kernel_watch = 0;
    layer->runtime_watch = (uint8_t)((out < leeway->low_until) * DLQ_WATCH_LOW |
                                     (out < leeway->high_until) * DLQ_WATCH_HIGH);
}

static inline int32_t measure(const dlq_memory *m, uint32_t number, const dlq_leeway *leeway)
{
    const dlq_file *file = m->model->file;
    const dlq_layer *layer = dlq_layer_at(file, number);
    const dlq_operand *first = dlq_operands_of(file, layer);
    dlq_rows input;
    dlq_locate(&input, m, first);
    const int32_t offset = DLQ_FUNCTION(dlq_measure, m->model,
                                        leeway->measure)(dlq_params_of(m->model, layer), &input);
    return offset >= 0 || dlq_is_quiet(file, m, first->index) ? offset : 0;
}

static inline int has_own_range(const dlq_leeway *leeway)
{
    return leeway->shifted && !leeway->measure && leeway->growth != DLQ_GROWS_AS_COPY;
}

DLQ_COLD dlq_written dlq_written_in(const dlq_rows *out, const dlq_layer *layer,
                                    const dlq_step *step)
{
    const int32_t is_part = layer->flags & DLQ_AMONG_OTHERS, pixels = is_part ? layer->columns : 1;
    return (dlq_written){
        {out->data, out->row_bytes / (uint32_t)pixels, out->count * (uint32_t)pixels},
        step->first_row * pixels,
        (step->first_row + step->row_count) * pixels,
        is_part ? layer->channels : (int32_t)out->row_bytes / 2};
}

void dlq_note_bits(const dlq_file *file, const dlq_step *step, const dlq_rows *rows, int8_t *mark)
{
    if (!has_own_range(leeway_of(file, step->layer))) return;
    uint32_t changes = 0; /* a value's highest bit that differs from the one below it */
    const dlq_written written = dlq_written_in(rows, dlq_layer_at(file, step->layer), step);
    for (int32_t y = written.first; y < written.end; y++) {
        const uint16_t *row = dlq_row(&written.rows, y), *const end = row + written.length;
        changes |= (uint16_t)((*row ^ *row << 1) | (end[-1] ^ end[-1] << 1));
        row += (uintptr_t)row / 2 % 2;
        for (int32_t pairs = (int32_t)(end - row) / 2; pairs > 0; pairs--, row += 2) {
            const uint32_t both = *(const dlq_word *)(const void *)row;
            changes |= both ^ both << 1;
        }
    }
    for (changes = (changes | changes << 16) >> 17; changes >> *mark;) ++*mark;
}

/* Raises the offsets after `passes`, or from the inputs before the first. Each mark becomes what
 * its layer gained. Returns 0 if a layer that saturated can go no higher. */
static inline int raise_offsets(const dlq_file *file, const dlq_memory *m, int8_t *marks,
                                int32_t passes)
{
    int8_t *offsets = marks + file->layer_count;
    for (uint32_t number = 0; number < file->layer_count; number++)
        if (marks[number] == DLQ_CUT && offsets[number] >= leeway_of(file, number)->most) return 0;
    for (uint32_t number = 0; number < file->layer_count; number++) {
        const dlq_leeway *leeway = leeway_of(file, number);
        const int32_t growth = leeway->growth, before = offsets[number];
        int32_t own[DLQ_MAX_INPUTS];
        int32_t gain = gather(file, number, growth == DLQ_GROWS_AS_COPY ? offsets : marks, own);
        if (growth == DLQ_GROWS_AS_COPY && passes) gain = dlq_max(gain - before, 0);
        if (growth == DLQ_GROWS_AS_PRODUCT)
            gain = own[0] + own[dlq_layer_at(file, number)->input_count - 1];
        if (growth == DLQ_GROWS_AS_ROOT) gain = (gain + 1) >> 1;
        if (growth == DLQ_GROWS_AS_MEAN && passes == 1) gain = 0;
        if (marks[number] == DLQ_CUT) gain = dlq_max(gain, passes == 1 ? 2 : 4);
        if (leeway->measure && !passes) {
            const int32_t measured = measure(m, number, leeway);
            gain = growth == DLQ_GROWS_AS_COPY ? dlq_max(gain, measured) : measured;
        }
        offsets[number] = (int8_t)dlq_max(dlq_min(before + gain, leeway->most), leeway->least);
        marks[number] = (int8_t)(offsets[number] - before);
    }
    return 1;
}

/* The first layer whose offset left it too few bits, or -1. */
static inline int32_t first_coarse(const dlq_file *file, const int8_t *marks)
{
    const int8_t *offsets = marks + file->layer_count;
    for (uint32_t i = 0; i < file->layer_count; i++)
        if (offsets[i] > 1 && marks[i] < 13 && has_own_range(leeway_of(file, i))) return (int32_t)i;
    return -1;
}

static inline void lower_offsets(const dlq_file *file, int8_t *marks)
{
    int8_t *offsets = marks + file->layer_count;
    for (uint32_t i = 0; i < file->layer_count; i++) {
        const dlq_leeway *leeway = leeway_of(file, i);
        int32_t own[DLQ_MAX_INPUTS], offset = offsets[i];
        if (has_own_range(leeway) && offset > 0)
            offset = dlq_max(offset - dlq_max(14 - marks[i], 0), 0);
        else if (leeway->growth == DLQ_GROWS_AS_COPY && !leeway->measure)
            offset = dlq_min(offset, gather(file, i, offsets, own));
        offsets[i] = (int8_t)dlq_max(offset, leeway->least);
    }
}

DLQ_SMALL dlq_status dlq_run_shifted(const dlq_model *model, dlq_context *context, dlq_memory *m,
                                     const dlq_frame *frame, dlq_status status)
{
    const dlq_file *file = model->file;
    int8_t *marks = dlq_marks(file, context), *offsets = marks + file->layer_count;
    const int32_t most = context->most_passes > 0 ? context->most_passes : DLQ_MOST_PASSES;
    memset(offsets, 0, file->layer_count);
    if (status != DLQ_ERROR_SATURATED) memset(marks, 0, file->layer_count), context->passes = 0;
    m->offsets = offsets, m->marks = marks;
    for (int is_coarse = 0; context->passes < dlq_min(most, DLQ_MOST_PASSES);) {
        if (is_coarse)
            lower_offsets(file, marks);
        else if (!raise_offsets(file, m, marks, context->passes))
            break;
        memset(marks, 0, file->layer_count);
        context->passes++, context->is_shifted = 1, context->saturated_layer = -1;
        status = dlq_run_steps(model, context, m, frame);
        is_coarse = status == DLQ_OK && (context->saturated_layer = first_coarse(file, marks)) >= 0;
        if (is_coarse) status = DLQ_ERROR_SATURATED;
        if (status != DLQ_ERROR_SATURATED) break;
    }
    return status;
}
