/* Convolutions in the blocks of dlq_vector.h, a group at a time. The usual kernels find the
 * windows.
 */
#include "dlq_rescale.h"

typedef struct {
    dlq_job job; /* first, as dlq_windows leads only to that */
    dlq_any_block block;
    int mixes, lanes, is_restaged;
    const int16_t *usual_tail;
    int16_t tail[DLQ_BLOCK_TAIL * DLQ_LANES] DLQ_VECTOR_ALIGNED;
} group;

/* Of a sum and a shortcut, the one with the finer step is shifted to meet the other. */
static DLQ_COLD DLQ_SMALL void restage(group *g, const int16_t *tail)
{
    const dlq_shifts *shifts = g->job.shifts;
    const int32_t ahead = g->block.shortcut ? shifts->in[1] - shifts->in[0] : 0;
    g->usual_tail = tail, g->is_restaged = 0, g->block.tail = g->tail;
    g->block.early_shift = dlq_max(-ahead, 0), g->block.late_shift = dlq_max(ahead, 0);
    for (int16_t *to = g->tail; DLQ_PIE_OR(to < g->tail + DLQ_LANES, 0); to++, tail++) {
        int64_t bias = *tail - 32768 * tail[DLQ_LANES];
        int32_t shift = tail[2 * DLQ_LANES];
        if (!dlq_restage(shifts, shifts->in[0] - g->block.early_shift, &bias, &shift)) return;
        const int32_t high = -((int32_t)bias >> 15);
        shift -= g->block.early_shift + g->block.late_shift;
        if (shift < 0 || high != (int16_t)high) return;
        *to = (int16_t)(bias & 0x7fff), to[DLQ_LANES] = (int16_t)high;
        to[2 * DLQ_LANES] = (int16_t)shift;
    }
    g->is_restaged = 1;
}

static inline void run_exactly(const group *g, const dlq_windows *run)
{
    const dlq_any_block *block = &g->block;
    for (int32_t p = 0; p < run->pixel_count; p++) {
        int64_t sums[DLQ_LANES] = {0};
        for (int32_t row = 0; row < run->row_count; row++) {
            const int16_t *x = run->rows[row] + run->offset + p * run->pixel_step;
            const int32_t first = run->first_tap + row * run->kernel_x, moved = 2 * (first < 0);
            const int16_t *w = run->blocks + DLQ_LANES * (first + moved);
            if (moved) dlq_add_lane_sums(x, block->first_two, moved, sums);
            if (g->mixes) dlq_add_lane_sums(x + moved, w, run->column_count - moved, sums);
            for (int32_t i = 0; !g->mixes && i < DLQ_LANES * run->column_count; i++)
                sums[i & (DLQ_LANES - 1)] +=
                    x[(uint32_t)i / DLQ_LANES * (uint32_t)run->column_step +
                      (i & (DLQ_LANES - 1))] *
                    w[i];
        }
        for (int32_t c = 0; c < g->lanes; c++) {
            const int32_t extra = block->shortcut ? block->shortcut[p * block->shortcut_step + c] *
                                                        block->extra_weights[c]
                                                  : 0;
            run->output[p * run->output_step + c] = dlq_limit(
                g->job.shifts, dlq_finish_lane(g->job.shifts, sums[c], extra, g->usual_tail, c));
        }
    }
}

static DLQ_COLD DLQ_SMALL int run_group(const dlq_windows *run)
{
    group *g = (group *)(uintptr_t)run->job;
#ifdef DLQ_HAVE_PIE
    if (g->is_restaged &&
        ((uintptr_t)run->output / 2 | (uintptr_t)(run->output_step | g->lanes)) % DLQ_LANES == 0) {
        g->block.run = run;
        (g->mixes ? dlq_any_patches_pie : dlq_any_windows_pie)(&g->block);
        return 0;
    }
#endif
    run_exactly(g, run);
    return 0;
}

/* A window is one run, or one for each of its rows. */
static DLQ_SMALL int stage_groups(const dlq_conv_q16_params *conv, const dlq_job *job,
                                  dlq_dots *dots, int32_t y, int32_t x, int32_t first)
{
    group g;
    dlq_windows run;
    g.job.shifts = job->shifts, g.mixes = 1, run.job = &g.job;
    run.kernel_x = run.column_count = dots->plane_step ? dots->run_length : dots->length;
    run.row_count = dots->length / run.kernel_x, run.first_tap = -2, run.offset = 0;
    for (int32_t row = 0; row < run.row_count; row++)
        run.rows[row] = dots->input + row * dots->plane_step;
    run.pixel_count = dots->pixel_count, run.pixel_step = dots->input_step;
    run.output_step = dots->output_step;
    run.low = job->shifts->low, run.high = job->shifts->high;
    const int32_t joined = g.block.shortcut_step = conv->shortcut_channels;
    for (int32_t i = 0, c = first; i < dots->channel_count; i += DLQ_LANES, c += DLQ_LANES) {
        run.blocks = dots->weights + i * conv->filter_step, run.output = dots->output + i;
        g.lanes = dlq_min(DLQ_LANES, dots->channel_count - i);
        g.block.first_two = run.blocks + DLQ_LANES * (dots->length - 2);
        g.block.extra_weights = DLQ_TABLE(int16_t, job, conv->extra_weights) + c;
        g.block.shortcut =
            c < joined ? (const int16_t *)dlq_row(&job->in[1], y) + x * joined + c : NULL;
        restage(&g, g.block.first_two + 2 * DLQ_LANES);
        run_group(&run);
    }
    return 0;
}

DLQ_SMALL dlq_status dlq_blocks_shifted(const void *params, const dlq_job *job)
{
    return dlq_run_with_stage(params, job, stage_groups);
}

static DLQ_SMALL dlq_status run_windows(const void *params, const dlq_job *job, int mixes)
{
    static dlq_routine *const functions[] = {NULL, (dlq_routine *)run_group};
    dlq_depthwise_lanes_q16_params layer = *(const dlq_depthwise_lanes_q16_params *)params;
    const dlq_window *w = &layer.window;
    const int32_t terms = w->kernel_y * w->kernel_x * (mixes ? w->channels : 1);
    layer.loop = layer.edge_loop = 1;
    layer.low = (int16_t)job->shifts->low, layer.high = (int16_t)job->shifts->high;
    group g;
    g.job = *job, g.job.functions = functions, g.mixes = mixes, g.lanes = DLQ_LANES;
    g.block.first_two = g.block.shortcut = NULL;
    for (dlq_range *c = &g.job.c; c->begin < job->c.end; c->begin = c->end) {
        c->end = c->begin + DLQ_LANES;
        restage(&g, DLQ_TABLE(int16_t, job, layer.blocks) + c->end * (terms + DLQ_BLOCK_TAIL) -
                        DLQ_BLOCK_TAIL * DLQ_LANES);
        job->shifts->kernel(&layer, &g.job);
    }
    return DLQ_OK;
}

DLQ_SMALL dlq_status dlq_depthwise_lanes_shifted(const void *params, const dlq_job *job)
{
    return run_windows(params, job, 0);
}

DLQ_SMALL dlq_status dlq_patches_shifted(const void *params, const dlq_job *job)
{
    return run_windows(params, job, 1);
}
