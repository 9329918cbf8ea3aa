/* Runs a model's steps, in tiles, on one core or two. */
#include "../q16/dlq_fixed.h"
#include "dlq_image.h"
#include "dlq_model.h"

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

typedef struct {
    dlq_context *context;
    const float *const *inputs;
    float *const *outputs;
} memory;

static inline dlq_rows locate(const memory *m, const dlq_operand *operand)
{
    dlq_rows rows = {NULL, operand->row_bytes, operand->row_count};
    if (operand->home == DLQ_IN_ARENA && m->context->block_count == 1)
        rows.data = (uint8_t *)m->context->blocks[0] + operand->offset;
    else if (operand->home == DLQ_IN_ARENA)
        rows.data = (uint8_t *)m->context->blocks[operand->index] + operand->block_offset;
    else if (operand->home == DLQ_IN_OUTPUT)
        rows.data = (uint8_t *)m->outputs[operand->index];
    else /* kernels only read these */
        rows.data = (uint8_t *)(uintptr_t)(operand->home == DLQ_IN_INPUT
                                               ? (const void *)m->inputs[operand->index]
                                               : operand->constant);
    return rows;
}

/* Saturation lets an inference go on, so that its outputs are written. */
static inline int goes_on(dlq_status status)
{
    return status == DLQ_OK || status == DLQ_ERROR_SATURATED;
}

static inline dlq_status worse(dlq_status so_far, dlq_status next)
{
    return goes_on(so_far) && next != DLQ_OK ? next : so_far;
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
    } while (goes_on(work->status) && (next_tile(&job->x, &x, layer->tile_columns) ||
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
    first->end = second->begin = first->end - (first->end - first->begin) / step / 2 * step;

    helper->start(helper, dlq_run_share, &other);
    dlq_run_share(own);
    helper->wait(helper);
    own->status = worse(own->status, other.status);
}

/* Looks through the rows of a kernel that does not watch them itself. */
static dlq_status DLQ_HOT(dlq_scan)(const dlq_rows *rows, const dlq_step *step, int32_t watch)
{
    int32_t lowest = 0, highest = 0, count = (int32_t)rows->row_bytes / 2;
    for (int32_t y = step->first_row; y < step->first_row + step->row_count; y++) {
        const int16_t *row = dlq_row(rows, y);
        DLQ_UNROLL
        for (int32_t i = 0; i < count; i++)
            lowest = dlq_min(lowest, row[i]), highest = dlq_max(highest, row[i]);
    }
    return dlq_judge(lowest, highest, watch);
}

static inline dlq_status run_step(const dlq_model *model, const dlq_step *step, const memory *m,
                                  const dlq_frame *frame)
{
    const dlq_context *context = m->context;
    const dlq_layer *layer = &model->layers[step->layer];
    const dlq_operand *operand = layer->operands;
    share work;
    work.layer = layer;
    work.yielding = context;
    work.status = DLQ_OK;
    work.job.watch = layer->kernel_watch;
    work.job.frame = frame;
    work.job.y = (dlq_range){step->first_row, step->first_row + step->row_count};
    work.job.x = (dlq_range){0, layer->columns};
    work.job.c = (dlq_range){0, layer->channels};
    for (int i = 0; i < layer->input_count; i++) work.job.in[i] = locate(m, operand++);
    work.job.out = locate(m, operand++);
    work.job.scratch = layer->has_scratch ? locate(m, operand).data : NULL;

    if (context->helper && step->split != DLQ_ONE_CORE)
        dlq_run_on_both(context->helper, &work, (dlq_split)step->split,
                        layer->has_scratch ? operand->row_bytes : 0);
    else
        dlq_run_share(&work);

    if (layer->runtime_watch && work.status == DLQ_OK)
        work.status = dlq_scan(&work.job.out, step, layer->runtime_watch);
    if (context->observe && goes_on(work.status)) {
        dlq_progress progress = {step->layer, step->first_row, step->row_count, &work.job.out};
        context->observe(context->user, &progress);
    }
    return work.status;
}

static int block_holds(const dlq_context *context, uint32_t block, uint32_t bytes)
{
    if (bytes == 0) return 1;
    return context->blocks[block] && (uintptr_t)context->blocks[block] % 4 == 0 &&
           context->block_bytes[block] >= bytes;
}

static int arena_holds(const dlq_context *context, const dlq_model *model)
{
    if (context->block_count == 1) return block_holds(context, 0, model->arena_bytes);
    if (context->block_count != (int32_t)model->block_count) return 0;
    for (uint32_t i = 0; i < model->block_count; i++)
        if (!block_holds(context, i, model->block_bytes[i])) return 0;
    return 1;
}

static dlq_status check_call(const dlq_model *model, const memory *m, const dlq_frame *frame)
{
    if (!model || !m->context || !m->inputs || !m->outputs) return DLQ_ERROR_ARGUMENT;
    for (uint32_t i = 0; i < model->input_count; i++)
        if (!m->inputs[i] && !(frame && (int32_t)i == model->image_input))
            return DLQ_ERROR_ARGUMENT;
    for (uint32_t i = 0; i < model->output_count; i++)
        if (!m->outputs[i]) return DLQ_ERROR_ARGUMENT;
    if (!arena_holds(m->context, model)) return DLQ_ERROR_ARENA;
    return frame ? dlq_check_frame(frame) : DLQ_OK;
}

static dlq_status DLQ_HOT(dlq_run_steps)(const dlq_model *model, const memory *m,
                                         const dlq_frame *frame)
{
    dlq_status status = DLQ_OK;
    for (uint32_t i = 0; i < model->step_count && goes_on(status); i++) {
        const dlq_step *step = &model->steps[i];
        dlq_status next = run_step(model, step, m, frame);
        if (next == DLQ_OK) continue;
        if (next == DLQ_ERROR_SATURATED && step->layer < (uint32_t)m->context->saturated_layer) {
            m->context->saturated_layer = step->layer;
            m->context->saturated_layer_name = model->layers[step->layer].name;
        }
        status = next;
    }
    return status;
}

dlq_status dlq_run(const dlq_model *model, dlq_context *context, const dlq_frame *frame,
                   const float *const *inputs, float *const *outputs)
{
    const memory m = {context, inputs, outputs};
    if (context) context->saturated_layer = -1, context->saturated_layer_name = NULL;
    dlq_status status = check_call(model, &m, frame);
    return status == DLQ_OK ? dlq_run_steps(model, &m, frame) : status;
}
