/* Runs a model's steps, in tiles, on one core or two. */
#include "../port/dlq_port_memory.h"
#include "../q16/dlq_fixed.h"
#include "dlq_image.h"
#include "dlq_model.h"
#include "dlq_passes.h"

/* Models bring their own copies of the component. If two copies differ in ABI, both link this
 * file, and the clash stops one from silently using the other's kernels. */
const int dlq_models_need_the_same_abi = DLQ_ABI;

/* One core's share of a step. */
typedef struct {
    const dlq_layer *layer;
    const dlq_context *yielding; /* NULL on the second core */
    dlq_job job;
    dlq_status status;
} share;

static inline dlq_status worse(dlq_status so_far, dlq_status next)
{
    return dlq_goes_on(so_far) && next != DLQ_OK ? next : so_far;
}

/* Moves `tile` on within `whole`. At the end it wraps, and returns 0. */
static inline int next_tile(dlq_range *tile, const dlq_range *whole, int32_t size)
{
    int has_more = tile->end < whole->end;
    tile->begin = has_more ? tile->end : whole->begin;
    tile->end = dlq_min(tile->begin + size, whole->end);
    return has_more;
}

/* Channels change last, so that a block of weights is fetched from flash once. */
static void DLQ_HOT(dlq_run_share)(void *argument)
{
    share *work = argument;
    const dlq_layer *layer = work->layer;
    dlq_job *job = &work->job;
    const dlq_range y = job->y, x = job->x, c = job->c;
    job->y.end = dlq_min(y.end, y.begin + layer->tile_rows);
    job->x.end = dlq_min(x.end, x.begin + layer->tile_columns);
    job->c.end = dlq_min(c.end, c.begin + layer->tile_channels);
    do {
        dlq_status status = layer->kernel(layer->params, job);
        if (status != DLQ_OK) work->status = status;
        if (work->yielding && work->yielding->yield) work->yielding->yield(work->yielding->user);
    } while (dlq_goes_on(work->status) && (next_tile(&job->x, &x, layer->tile_columns) ||
                                           next_tile(&job->y, &y, layer->tile_rows) ||
                                           next_tile(&job->c, &c, layer->tile_channels)));
}

static inline dlq_range *split_axis(dlq_job *job, dlq_split split)
{
    return split == DLQ_SPLIT_ROWS ? &job->y : split == DLQ_SPLIT_COLUMNS ? &job->x : &job->c;
}

static void DLQ_HOT(dlq_run_on_both)(dlq_helper *helper, share *own, dlq_split split,
                                     uint32_t scratch_bytes)
{
    share other = *own;
    other.yielding = NULL;
    if (scratch_bytes) other.job.scratch = (uint8_t *)own->job.scratch + scratch_bytes;

    dlq_range *first = split_axis(&own->job, split), *second = split_axis(&other.job, split);
    int32_t step = split == DLQ_SPLIT_CHANNELS ? own->layer->channel_step : 1;
    int32_t blocks = (first->end - first->begin + step - 1) / step; /* only the last may be short */
    first->end = second->begin = first->begin + (blocks + 1) / 2 * step;

    helper->start(helper, dlq_run_share, &other);
    dlq_run_share(own);
    helper->wait(helper);
    own->status = worse(own->status, other.status);
}

/* Looks through the rows of a kernel that does not watch them itself. */
static dlq_status DLQ_HOT(dlq_scan)(const dlq_rows *rows, const dlq_step *step, int32_t watch)
{
    dlq_extremes seen = {0, 0};
    int32_t count = (int32_t)rows->row_bytes / 2;
    for (int32_t y = step->first_row; y < step->first_row + step->row_count; y++) {
        const int16_t *row = dlq_row(rows, y);
#ifdef DLQ_HAVE_PIE
        if (((uintptr_t)row | rows->row_bytes) % 16 == 0) {
            if (dlq_scan_pie(row, count / DLQ_LANES, watch)) return DLQ_ERROR_SATURATED;
            continue;
        }
#endif
#ifndef DLQ_HAVE_PIE /* where few rows come this way */
        DLQ_UNROLL
#endif
        for (int32_t i = 0; i < count; i++) dlq_see(&seen, row[i]);
    }
    return dlq_status_of(dlq_reached(seen, watch));
}

static inline void set_box(dlq_job *job, const dlq_layer *layer, const dlq_step *step)
{
    job->y = (dlq_range){step->first_row, step->first_row + step->row_count};
    job->x = (dlq_range){0, layer->columns};
    job->c = (dlq_range){0, layer->channels};
    job->watch = layer->kernel_watch;
}

static dlq_status DLQ_HOT(dlq_run_step)(const dlq_layer *layer, const dlq_step *step,
                                        const dlq_memory *m, share *work)
{
    const dlq_context *context = work->yielding;
    const dlq_operand *operand = layer->operands;
    dlq_job *job = &work->job;
    set_box(job, layer, step);
    dlq_locate(&job->in[0], m, operand++);
    for (int i = 1; DLQ_UNLIKELY(i < layer->input_count); i++)
        dlq_locate(&job->in[i], m, operand++);
    dlq_locate(&job->out, m, operand++);
    if (DLQ_UNLIKELY(layer->has_scratch)) {
        dlq_rows scratch;
        dlq_locate(&scratch, m, operand);
        job->scratch = scratch.data;
    }

    dlq_status status;
    if (DLQ_LIKELY(layer->shape && !context->helper && !context->yield)) {
        status = layer->kernel(layer->params, job);
    } else {
        work->layer = layer, work->status = DLQ_OK;
        if (context->helper && step->split != DLQ_ONE_CORE)
            dlq_run_on_both(context->helper, work, (dlq_split)step->split,
                            layer->has_scratch ? operand->row_bytes : 0);
        else
            dlq_run_share(work);
        status = work->status;
    }

    if (DLQ_UNLIKELY(layer->runtime_watch) && status == DLQ_OK)
        status = dlq_scan(&job->out, step, layer->runtime_watch);
    return status;
}

static DLQ_COLD DLQ_SMALL dlq_status run_shifted_step(const dlq_layer *layer, const dlq_step *step,
                                                      const dlq_memory *m, share *work)
{
    dlq_layer shifted = *layer;
    dlq_shifts shifts;
    dlq_shift_layer(&shifted, m->offsets, step->layer, &shifts);
    work->job.shifts = &shifts;
    const dlq_status status = dlq_run_step(&shifted, step, m, work);
    if (shifts.out > 0) dlq_note_bits(layer, step, &work->job.out, m->marks + step->layer);
    return status;
}

static DLQ_COLD DLQ_SMALL void note_saturation(const dlq_model *model, dlq_context *context,
                                               int32_t layer)
{
    int8_t *marks = dlq_marks(model, context);
    if (context->saturated_layer < 0) memset(marks, 0, model->layer_count);
    if ((uint32_t)layer < (uint32_t)context->saturated_layer) context->saturated_layer = layer;
    marks[layer] = DLQ_CUT;
}

/* A step without a branch. A tiny network would otherwise spend a quarter of its time here. */
static inline dlq_status run_plain_step(const dlq_layer *layer, const dlq_step *step,
                                        uint8_t *const *homes, dlq_job *job)
{
    const dlq_operand *in = layer->operands, *out = in + 1;
    uint32_t in_home = in->home, out_home = out->home;
    set_box(job, layer, step);
    job->in[0] = (dlq_rows){homes[in_home] + in->offset, in->row_bytes, in->row_count};
    job->out = (dlq_rows){homes[out_home] + out->offset, out->row_bytes, out->row_count};
    return layer->kernel(layer->params, job);
}

/* Checks the context's blocks, and aligns them. */
static inline int take_arena(dlq_memory *m, const dlq_context *context, const dlq_model *model)
{
    m->is_one_piece = context->block_count == 1;
    if (DLQ_UNLIKELY(!m->is_one_piece) && context->block_count != (int32_t)model->block_count)
        return 0;
    for (int32_t i = 0; i < context->block_count; i++) {
        uint8_t *block = context->blocks[i];
        uint32_t bytes = DLQ_LIKELY(m->is_one_piece) ? model->arena_bytes : model->block_bytes[i];
        if (DLQ_UNLIKELY(!block || (uintptr_t)block % 4 || context->block_bytes[i] < bytes))
            return 0;
        m->blocks[i] = block + (-(uintptr_t)block & (model->alignment - 1));
    }
    return 1;
}

static inline int has_arrays(const dlq_model *model, const dlq_memory *m, const dlq_frame *frame)
{
    if (!m->inputs || !m->outputs) return 0;
    for (uint32_t i = 0; i < model->input_count; i++)
        if (DLQ_UNLIKELY(!m->inputs[i]) && !(frame && (int32_t)i == model->image_input)) return 0;
    for (uint32_t i = 0; i < model->output_count; i++)
        if (!m->outputs[i]) return 0;
    return 1;
}

dlq_status DLQ_HOT(dlq_run_steps)(const dlq_model *model, dlq_context *context, const dlq_memory *m,
                                  const dlq_frame *frame)
{
    share work;
    work.yielding = context, work.job.frame = frame, work.job.scratch = NULL;
    uint8_t *const homes[] = {m->blocks[0], (uint8_t *)(uintptr_t)m->inputs[0],
                              (uint8_t *)m->outputs[0]};
    int is_plain = m->is_one_piece & !context->helper & !context->yield & !m->offsets;
    dlq_status status = DLQ_OK;
    for (const dlq_step *step = model->steps, *end = step + model->step_count; step < end; step++) {
        const dlq_layer *layer = &model->layers[step->layer];
        dlq_status next = DLQ_LIKELY(layer->shape & is_plain)
                              ? run_plain_step(layer, step, homes, &work.job)
                          : DLQ_LIKELY(!m->offsets) ? dlq_run_step(layer, step, m, &work)
                                                    : run_shifted_step(layer, step, m, &work);
        if (DLQ_UNLIKELY(context->observe) && dlq_goes_on(next)) {
            dlq_progress progress = {step->layer, step->first_row, step->row_count, &work.job.out};
            context->observe(context->user, &progress);
        }
        if (DLQ_LIKELY(next == DLQ_OK)) continue;
        if (next != DLQ_ERROR_SATURATED) return next;
        note_saturation(model, context, step->layer);
        status = next;
    }
    return status;
}

dlq_status dlq_run(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                   const float *const *inputs, float *const *outputs)
{
    dlq_memory m;
    m.inputs = inputs, m.outputs = outputs, m.offsets = NULL;
    if (!model || !context) return DLQ_ERROR_ARGUMENT;
    context->saturated_layer = -1, context->saturated_layer_name = NULL;
    context->passes = 1, context->is_shifted = 0;
    if (!has_arrays(model, &m, frame)) return DLQ_ERROR_ARGUMENT;
    if (!take_arena(&m, context, model)) return DLQ_ERROR_ARENA;
    if (DLQ_UNLIKELY(dlq_loses_writes(context))) return DLQ_ERROR_PSRAM;
    dlq_status status;
    if (DLQ_UNLIKELY(frame) && (status = dlq_check_frame(frame)) != DLQ_OK) return status;
    status = DLQ_UNLIKELY(model->with_state) ? model->with_state(model, context, &m, frame)
                                             : dlq_run_passes(model, context, &m, frame, 0);
    if (DLQ_LIKELY(status == DLQ_OK)) return DLQ_OK;
    if (status == DLQ_ERROR_SATURATED)
        context->saturated_layer_name = model->layers[context->saturated_layer].name;
    else
        context->saturated_layer = -1;
    return status;
}

const void *dlq_in_arena(const dlq_model *model, const dlq_context *context,
                         const dlq_operand *operand)
{
    dlq_memory m = {0};
    dlq_rows rows = {0};
    if (take_arena(&m, context, model)) dlq_locate(&rows, &m, operand);
    return rows.data;
}
