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

static inline dlq_status run_kernel(const dlq_layer *layer, const dlq_job *job)
{
    return DLQ_FUNCTION(dlq_kernel, job, layer->kernel)(job->constants, job);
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
        dlq_status status = run_kernel(layer, job);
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
static dlq_status DLQ_HOT(dlq_scan)(const dlq_rows *out, const dlq_layer *layer,
                                    const dlq_step *step)
{
    const dlq_written written = dlq_written_in(out, layer, step);
    const int32_t count = written.length, watch = layer->runtime_watch;
    dlq_extremes seen = {0, 0};
    for (int32_t y = written.first; y < written.end; y++) {
        const int16_t *row = dlq_row(&written.rows, y);
#ifdef DLQ_HAVE_PIE
        if (((uintptr_t)row | (uintptr_t)(2 * count)) % 16 == 0) {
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

static void DLQ_HOT(dlq_locate_other)(dlq_rows *rows, const dlq_memory *m,
                                      const dlq_operand *operand)
{
    dlq_locate(rows, m, operand);
}

static dlq_status DLQ_HOT(dlq_run_step)(const dlq_layer *layer, const dlq_step *step,
                                        const dlq_memory *m, share *work)
{
    const dlq_context *context = work->yielding;
    const dlq_operand *operand = dlq_operands_of(m->model->file, layer);
    dlq_job *job = &work->job;
    job->constants = dlq_params_of(m->model, layer);
    /* Another model may be using this context. */
    if (DLQ_UNLIKELY(context->copy) && !(layer->flags & DLQ_FAST) &&
        dlq_copy_in(context)->checksum == m->model->file->checksum)
        job->constants = DLQ_AT(void, dlq_copy_in(context), layer->params);
    set_box(job, layer, step);
    dlq_locate(&job->in[0], m, operand++);
    for (int i = 1; DLQ_UNLIKELY(i < layer->input_count); i++)
        dlq_locate_other(&job->in[i], m, operand++);
    dlq_locate(&job->out, m, operand++);
    if (DLQ_UNLIKELY(layer->flags & DLQ_HAS_SCRATCH)) {
        dlq_rows scratch;
        dlq_locate_other(&scratch, m, operand);
        job->scratch = scratch.data;
    }

    dlq_status status;
    if (DLQ_LIKELY(layer->flags & DLQ_ONE_TILE && !context->helper && !context->yield)) {
        status = run_kernel(layer, job);
    } else {
        work->layer = layer, work->status = DLQ_OK;
        if (context->helper && step->split != DLQ_ONE_CORE)
            dlq_run_on_both(context->helper, work, (dlq_split)step->split,
                            layer->flags & DLQ_HAS_SCRATCH ? operand->row_bytes : 0);
        else
            dlq_run_share(work);
        status = work->status;
    }

    if (DLQ_UNLIKELY(layer->runtime_watch) && status == DLQ_OK)
        status = dlq_scan(&job->out, layer, step);
    return status;
}

static DLQ_COLD DLQ_SMALL dlq_status run_shifted_step(const dlq_layer *layer, const dlq_step *step,
                                                      const dlq_memory *m, share *work)
{
    dlq_layer shifted = *layer;
    dlq_shifts shifts;
    dlq_shift_layer(m->model, &shifted, m->offsets, step->layer, &shifts);
    work->job.shifts = &shifts;
    const dlq_status status = dlq_run_step(&shifted, step, m, work);
    if (shifts.out > 0) dlq_note_bits(m->model->file, step, &work->job.out, m->marks + step->layer);
    return status;
}

static DLQ_COLD DLQ_SMALL void note_saturation(const dlq_file *file, dlq_context *context,
                                               int32_t layer)
{
    int8_t *marks = dlq_marks(file, context);
    if (context->saturated_layer < 0) memset(marks, 0, file->layer_count);
    if ((uint32_t)layer < (uint32_t)context->saturated_layer) context->saturated_layer = layer;
    marks[layer] = DLQ_CUT;
}

/* A step without a branch. A tiny network would otherwise spend a quarter of its time here. */
static inline dlq_status run_plain_step(const dlq_file *file, const dlq_layer *layer,
                                        const dlq_step *step, uint8_t *const *homes, dlq_job *job)
{
    const dlq_operand *in = dlq_operands_of(file, layer), *out = in + 1;
    uint32_t in_home = in->home, out_home = out->home;
    job->constants = DLQ_AT(void, file, layer->params);
    set_box(job, layer, step);
    job->in[0] = (dlq_rows){homes[in_home] + in->offset, in->row_bytes, in->row_count};
    job->out = (dlq_rows){homes[out_home] + out->offset, out->row_bytes, out->row_count};
    return run_kernel(layer, job);
}

static inline dlq_status run_any_step(const dlq_layer *layer, const dlq_step *step,
                                      const dlq_memory *m, share *work)
{
    const dlq_context *context = work->yielding;
    const dlq_status status = DLQ_LIKELY(!m->offsets) ? dlq_run_step(layer, step, m, work)
                                                      : run_shifted_step(layer, step, m, work);
    if (DLQ_UNLIKELY(context->observe) && dlq_goes_on(status)) {
        dlq_progress progress = {step->layer, step->first_row, step->row_count, &work->job.out};
        if (layer->flags & DLQ_AMONG_OTHERS) progress.row_count = 0;
        context->observe(context->user, &progress);
    }
    return status;
}

static inline int take_block(dlq_memory *m, const dlq_context *context, const dlq_file *file,
                             int32_t i, uint32_t bytes)
{
    uint8_t *block = context->blocks[i];
    m->blocks[i] = block + (-(uintptr_t)block & (file->alignment - 1));
    return DLQ_LIKELY(block && !((uintptr_t)block % 4) && context->block_bytes[i] >= bytes);
}

/* Checks the context's blocks, and aligns them. */
static inline int take_arena(dlq_memory *m, const dlq_context *context, const dlq_file *file)
{
    if (DLQ_LIKELY(m->is_one_piece = context->block_count == 1))
        return take_block(m, context, file, 0, file->arena_bytes);
    int is_sound = context->block_count == (int32_t)file->block_count;
    for (int32_t i = 0; is_sound && i < context->block_count; i++)
        is_sound = take_block(m, context, file, i, DLQ_IN(file, uint32_t, block_bytes)[i]);
    return is_sound;
}

/* A model has at least one of each. */
static inline int has_arrays(const dlq_file *file, const dlq_memory *m, const dlq_frame *frame)
{
    if (DLQ_UNLIKELY(!m->inputs || !m->outputs)) return 0;
    uint32_t i = 0;
    do {
        if (DLQ_UNLIKELY(!m->inputs[i]) && !(frame && (int32_t)i == file->image_input)) return 0;
    } while (DLQ_UNLIKELY(++i < file->input_count));
    i = 0;
    do {
        if (DLQ_UNLIKELY(!m->outputs[i])) return 0;
    } while (DLQ_UNLIKELY(++i < file->output_count));
    return 1;
}

dlq_status DLQ_HOT(dlq_run_steps)(const dlq_model *model, dlq_context *context, const dlq_memory *m,
                                  const dlq_frame *frame)
{
    const dlq_file *file = model->file;
    const dlq_layer *layers = DLQ_IN(file, dlq_layer, layers);
    share work;
    work.yielding = context, work.job.frame = frame, work.job.scratch = NULL;
    work.job.functions = model->functions;
    uint8_t *const homes[] = {m->blocks[0], (uint8_t *)(uintptr_t)m->inputs[0],
                              (uint8_t *)m->outputs[0]};
    const int is_plain =
        m->is_one_piece & !((uintptr_t)context->helper | (uintptr_t)context->yield |
                            (uintptr_t)context->observe | (uintptr_t)m->offsets);
    dlq_status status = DLQ_OK, next = DLQ_OK;
    const dlq_step *step = DLQ_IN(file, dlq_step, steps) - 1, *const last = m->end - 1;
    while (step < last) {
        const dlq_layer *layer;
        while (layer = layers + (++step)->layer, DLQ_LIKELY(layer->flags & is_plain)) {
            if (DLQ_UNLIKELY((next = run_plain_step(file, layer, step, homes, &work.job)) !=
                             DLQ_OK))
                break;
            if (DLQ_UNLIKELY(step == last)) return status;
        }
        if (!(layer->flags & is_plain)) next = run_any_step(layer, step, m, &work);
        if (next == DLQ_OK) continue;
        if (next != DLQ_ERROR_SATURATED) return next;
        note_saturation(file, context, step->layer);
        status = next;
    }
    return status;
}

/* Without `is_whole` the floats are not written, and need no arrays. */
DLQ_INLINE dlq_status run(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                          dlq_memory *m, uint32_t step_count, int is_whole)
{
    const dlq_file *file = model->file;
    m->model = model, m->offsets = NULL, m->end = DLQ_IN(file, dlq_step, steps) + step_count;
    context->saturated_layer = -1, context->saturated_layer_name = NULL;
    context->passes = 1, context->is_shifted = 0;
    if (is_whole && !has_arrays(file, m, frame)) return DLQ_ERROR_ARGUMENT;
    if (DLQ_UNLIKELY(!take_arena(m, context, file))) return DLQ_ERROR_ARENA;
    if (DLQ_UNLIKELY(dlq_loses_writes(context))) return DLQ_ERROR_PSRAM;
    dlq_status status;
    if (DLQ_UNLIKELY(frame) && (status = dlq_check_frame(frame)) != DLQ_OK) return status;
    status = DLQ_UNLIKELY(file->with_state)
                 ? DLQ_FUNCTION(dlq_with_state, model, file->with_state)(model, context, m, frame)
                 : dlq_run_passes(model, context, m, frame, 0);
    if (DLQ_LIKELY(status == DLQ_OK)) return DLQ_OK;
    if (status == DLQ_ERROR_SATURATED)
        context->saturated_layer_name =
            DLQ_AT(char, file, dlq_layer_at(file, (uint32_t)context->saturated_layer)->name);
    else
        context->saturated_layer = -1;
    return status;
}

dlq_status dlq_run(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                   const float *const *inputs, float *const *outputs)
{
    if (DLQ_UNLIKELY(!model || !context)) return DLQ_ERROR_ARGUMENT;
    if (DLQ_UNLIKELY(!model->file)) return DLQ_ERROR_MODEL;
    dlq_memory m;
    m.inputs = inputs, m.outputs = outputs;
    return run(model, context, frame, &m, model->file->step_count, 1);
}

dlq_status dlq_run_network(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                           int32_t step_count, dlq_memory *m)
{
    static const float *const no_input = NULL;
    static float *const no_output = NULL;
    m->inputs = &no_input, m->outputs = &no_output;
    return run(model, context, frame, m, (uint32_t)step_count, 0);
}
