/* Any int16 layer, by dot products that cannot wrap.
 *
 * MAC16 needs one operand word aligned and the other one halfword off. The caller's weights stay
 * where they are, and each window is copied to the other parity: to both, where filters of odd
 * length alternate. A depthwise filter and its windows are transposed to [channel][tap]. */
#include <string.h>

#include "../runtime/dlq_window.h"
#include "dlq_arch.h"
#include "dlq_recipe.h"

enum { BATCH = 16 };

typedef struct {
    const dlq_window *window;
    const dlq_output_stage *stage;
    const int16_t *weights;
    int16_t *patches[2]; /* word aligned, and one halfword off; NULL if not needed */
    int32_t length;
    int32_t patch_step; /* from one channel's window to the next; 0 unless depthwise */
    bool in_c, mends;
} exact_layer;

static inline int parity(const int16_t *items) { return (uintptr_t)items >> 1 & 1; }

static inline const int16_t *pixel_at(const dlq_window *w, const dlq_rows *in, int32_t y, int32_t x)
{
    return (const int16_t *)dlq_row(in, y) + x * w->channels;
}

/* As [ky][kx][input]. */
static void gather_full(const exact_layer *layer, int16_t *patch, const dlq_rows *in, int32_t y,
                        int32_t x)
{
    const dlq_window *w = layer->window;
    dlq_span rows = dlq_rows_inside(w, y), columns = dlq_columns_inside(w, x);
    int32_t width = columns.end - columns.begin;
    if (width < w->kernel_x || rows.end - rows.begin < w->kernel_y)
        memset(patch, 0, sizeof *patch * (size_t)layer->length);
    for (int32_t ky = rows.begin; ky < rows.end; ky++)
        memcpy(patch + (ky * w->kernel_x + columns.begin) * w->channels,
               pixel_at(w, in, rows.origin + ky, columns.origin + columns.begin),
               sizeof *patch * (size_t)(width * w->channels));
}

/* As [channel][tap]. */
static void gather_depthwise(const exact_layer *layer, int16_t *patch, const dlq_rows *in,
                             int32_t y, int32_t x)
{
    const dlq_window *w = layer->window;
    int32_t top = y * w->stride_y - w->pad_y, left = x * w->stride_x - w->pad_x;
    dlq_columns taps = {patch, .inside = w->channels, .length = 1, .to_step = layer->patch_step,
                        .from_step = 1};
    for (y = top; y < top + w->kernel_y; y++) {
        for (x = left; x < left + w->kernel_x; x++) {
            if (taps.row_count == DLQ_INTERLEAVED_ROWS) {
                DLQ_INTERLEAVE(&taps);
                taps.to += taps.row_count, taps.row_count = 0;
            }
            bool is_inside = (uint32_t)y < (uint32_t)w->height && (uint32_t)x < (uint32_t)w->width;
            taps.rows[taps.row_count++] = is_inside ? pixel_at(w, in, y, x) : NULL;
        }
    }
    DLQ_INTERLEAVE(&taps);
}

static void sum_channels(const exact_layer *layer, const int32_t *channels, int32_t count,
                         int64_t *sums)
{
    int32_t length = layer->length, quads = layer->in_c ? 0 : length & ~3;
    for (int32_t i = 0; i < count; i++) {
        const int16_t *weights = layer->weights + channels[i] * length;
        const int16_t *patch = layer->patches[!parity(weights)] + channels[i] * layer->patch_step;
        if (!quads) {
            sums[i] = dlq_dot_c(patch, weights, length);
            continue;
        }
        sums[i] = parity(weights) ? DLQ_DOT(patch, weights, quads) : DLQ_DOT(weights, patch, quads);
        for (int32_t rest = quads; rest < length; rest++) sums[i] += patch[rest] * weights[rest];
    }
}

static void run_pixel(const exact_layer *layer, const dlq_rows *in, int32_t y, int32_t x,
                      dlq_range channels, int16_t *out)
{
    int64_t sums[BATCH];
    int32_t open[BATCH];
    bool is_gathered = false;
    for (int32_t first = channels.begin; first < channels.end; first += BATCH) {
        int32_t count = dlq_min(BATCH, channels.end - first);
        if (layer->mends)
            count = dlq_settle_slopes(layer->stage, first, count, out, open);
        else
            for (int32_t i = 0; i < count; i++) open[i] = first + i;
        if (!count) continue;
        for (int i = 0; i < 2 && !is_gathered; i++)
            if (layer->patches[i])
                (layer->patch_step ? gather_depthwise : gather_full)(layer, layer->patches[i], in,
                                                                     y, x);
        is_gathered = true;
        sum_channels(layer, open, count, sums);
        dlq_finish_sums(layer->stage, sums, open, count, out);
    }
}

static void run_block(const exact_layer *layer, const dlq_rows *out, dlq_feed *feed,
                      dlq_range channels)
{
    const dlq_window *w = layer->window;
    for (int32_t y = 0; y < (int32_t)out->count; y++) {
        dlq_feed_row(feed, w, y);
        int16_t *row = dlq_row(out, y);
        for (int32_t x = 0; x < w->out_width; x++)
            run_pixel(layer, &feed->rows, y, x, channels, row + x * w->out_channels);
    }
}

/* Each of these returns the scratch that it has put the layer's patches in. */

static int16_t *prepare_depthwise(exact_layer *layer, const dlq_task *task)
{
    int32_t taps = layer->length, channels = task->outputs;
    layer->patch_step = layer->length = (taps + 3) & ~3;
    int32_t items = channels * layer->length;
    int16_t *work = dlq_scratch(2 * items + 1, sizeof *work);
    if (!work) return NULL;
    int16_t *transposed = work + items + 1;
    const dlq_runs across = {channels, 1, layer->length, 1};
    for (int32_t tap = 0; tap < taps; tap++)
        dlq_copy_runs(transposed + tap, layer->weights + tap * channels, &across);
    layer->weights = transposed;
    return layer->patches[0] = work;
}

static int16_t *prepare_full(exact_layer *layer)
{
    int32_t length = layer->length, first = !parity(layer->weights);
    int16_t *work = dlq_scratch(length * (1 + length % 2) + 1, sizeof *work);
    if (!work) return NULL;
    layer->patches[first] = work + first;
    if (length % 2) layer->patches[!first] = work + first + length;
    return work;
}

static bool run(const dlq_task *task, const dlq_output_stage *stage, dlq_range channels, bool mends)
{
    exact_layer layer = {.window = &task->window,
                         .weights = task->filter.item,
                         .length = task->filter.count / task->outputs,
                         .stage = stage,
                         .mends = mends,
                         .in_c = task->flags & DLQ_IN_C};
    bool is_depthwise = task->flags & DLQ_DEPTHWISE;
    int16_t *work = is_depthwise ? prepare_depthwise(&layer, task) : prepare_full(&layer);
    if (!work) return false;

    /* Blocks keep weights in the flash cache from one pixel to the next. */
    bool is_one_pixel = task->out.count == 1 && task->window.out_width == 1;
    int32_t block =
        is_depthwise || is_one_pixel ? task->outputs : dlq_block_channels(task, layer.length);
    dlq_feed feed;
    bool is_open = dlq_open_feed(&feed, &task->in, &task->window, DLQ_Q16, false);
    for (int32_t c = channels.begin; is_open && c < channels.end; c += block)
        run_block(&layer, &task->out, &feed, (dlq_range){c, dlq_min(c + block, channels.end)});
    dlq_close_feed(&feed);
    dl_lib_free(work);
    return is_open;
}

bool dlq_run_exact(const dlq_task *task, const dlq_output_stage *stage, dlq_range channels)
{
    return run(task, stage, channels, false);
}

bool dlq_mend_slopes(const dlq_task *task, const dlq_output_stage *stage)
{
    return run(task, stage, (dlq_range){0, task->outputs}, true);
}
