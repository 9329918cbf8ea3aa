/* 3x3 depthwise convolution on the fast loops. They take channels in fours, so any other count is
 * filled up in the feed, and the spare outputs are dropped row by row. */
#include <string.h>

#include "dlq_matrix_memory.h"
#include "dlq_slopes.h"
#include "dlq_task.h"

static dlq_fit_class pack_filters(dlq_filter_group *groups, const dlq_task *task,
                                  const dlq_output_stage *stage)
{
    const int16_t *filter = task->filter.item;
    int32_t channels = task->outputs;
    dlq_fit_class worst = DLQ_FITS_NARROW;
    for (int32_t channel = 0; channel < channels; channel++) {
        dlq_filter_group *group = &groups[channel >> 2];
        int32_t c = channel & 3;
        uint32_t magnitudes = 0;
        for (int tap = 0; tap < 9; tap++) {
            int32_t weight = filter[tap * channels + channel];
            group->weights[(c & 1) * 2 + (c >> 1)][tap] = (int16_t)weight;
            magnitudes += (uint32_t)(weight < 0 ? -weight : weight);
        }
        int64_t bias;
        dlq_fit_class fit = dlq_prove_channel(stage, channel, dlq_reach(task, magnitudes), &bias);
        group->bias_low[c] = (uint32_t)bias;
        group->bias_high[c] = (int8_t)(bias >> 32);
        group->shift[c] = (uint8_t)-stage->sum_exponent;
        if (fit > worst) worst = fit;
    }
    return worst;
}

static void run_filled_up(const dlq_task *task, const dlq_depthwise_q16_params *layer, dlq_job *job,
                          dlq_feed *feed, int16_t *row)
{
    const dlq_window *w = &layer->window;
    const dlq_runs kept = {w->out_width, task->outputs, task->outputs, w->channels};
    job->in[0] = feed->rows;
    job->out = (dlq_rows){(uint8_t *)row, 0, 1};
    job->x = (dlq_range){0, w->out_width};
    for (int32_t y = 0; y < (int32_t)task->out.count; y++) {
        job->y = (dlq_range){y, y + 1};
        dlq_feed_row(feed, w, y);
        dlq_depthwise_3x3_q16(layer, job);
        dlq_copy_runs(dlq_row(&task->out, y), row, &kept);
    }
}

static dlq_taps_loop *pick_loop(dlq_fit_class fit, bool is_exact, bool in_c)
{
#ifdef DLQ_HAVE_MAC16
    if (!in_c) {
        if (is_exact) return dlq_taps_exact_mac16;
        return fit == DLQ_FITS_NARROW ? dlq_taps_narrow_clamp_mac16 : dlq_taps_wide_clamp_mac16;
    }
#endif
    (void)in_c;
    if (is_exact) return dlq_taps_exact_c;
    return fit == DLQ_FITS_NARROW ? dlq_taps_narrow_c : dlq_taps_wide_c;
}

/* The spare channels need slopes too, so those are copied. */
static bool add_slopes(dlq_sloped_depthwise *sloped, const dlq_output_stage *stage, int32_t outputs)
{
    dlq_exact *tile = dlq_scratch(DLQ_TILE_SUMS + sloped->layer.window.channels / 4, sizeof *tile);
    if (!tile) return false;
    int16_t *alpha = memcpy(tile + DLQ_TILE_SUMS, stage->alpha, sizeof *alpha * (size_t)outputs);
    sloped->slopes = (dlq_slopes){alpha, stage->alpha_exponent, tile};
    return true;
}

bool dlq_run_taps(const dlq_task *task, const dlq_output_stage *stage)
{
    int32_t group_count = (task->outputs + 3) / 4, channels = 4 * group_count;
    int32_t row_pixels = channels == task->outputs ? 0 : task->window.out_width;
    /* The filters, the pixel of zeros, and perhaps a row of output. */
    dlq_filter_group *groups =
        dlq_scratch(group_count, (int32_t)sizeof *groups + 8 * (1 + row_pixels));
    if (!groups) return false;
    dlq_fit_class fit = pack_filters(groups, task, stage);
    if (fit == DLQ_FITS_NO_LOOP) {
        dl_lib_free(groups);
        return dlq_run_exact(task, stage, (dlq_range){0, task->outputs});
    }

    dlq_taps_loop *loop = pick_loop(fit, stage->alpha, task->flags & DLQ_IN_C);
    dlq_routine *const functions[] = {(dlq_routine *)(stage->alpha ? dlq_taps_with_slopes : loop)};
    dlq_sloped_depthwise sloped = {
        .layer = {.window = task->window, .low = stage->low, .high = stage->high},
        .exact_loop = loop};
    dlq_depthwise_q16_params *const layer = &sloped.layer;
    layer->window.channels = layer->window.out_channels = channels;
    int16_t *zeros = (int16_t *)(groups + group_count);
    dlq_job job = {.c = {0, channels},
                   .out = task->out,
                   .scratch = zeros,
                   .constants = groups,
                   .functions = functions};
    dlq_feed feed;
    bool is_ready = dlq_open_feed(&feed, &task->in, &layer->window, DLQ_Q16, true) &&
                    (!stage->alpha || add_slopes(&sloped, stage, task->outputs));
    if (is_ready && row_pixels)
        run_filled_up(task, layer, &job, &feed, zeros + channels);
    else if (is_ready)
        dlq_run_fed(dlq_depthwise_3x3_q16, layer, &job, &feed, &layer->window,
                    (int32_t)task->out.count);
    dlq_close_feed(&feed);
    dl_lib_free(sloped.slopes.tile);
    dl_lib_free(groups);
    return is_ready;
}
