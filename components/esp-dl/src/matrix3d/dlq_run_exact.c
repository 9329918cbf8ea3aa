/* Any int16 layer, by sums that cannot wrap. The caller's weights stay where they are.
 *
 * MAC16 needs one operand word aligned and the other one halfword off. So each window is copied
 * to a patch whose parity is not the weights': to two, where filters of odd length alternate. */
#include <string.h>

#include "../runtime/dlq_window.h"
#include "dlq_matrix_memory.h"
#include "dlq_task.h"

enum { BATCH = 16 };

typedef struct {
    const dlq_window *window;
    const dlq_output_stage *stage;
    const dlq_rows *in;
    const int16_t *weights;
    int16_t *patches[2]; /* word aligned, and one halfword off; NULL if not needed */
    int32_t length;
    bool is_depthwise;
    dlq_span rows, columns; /* of the current window */
} exact_layer;

static inline int parity(const int16_t *items) { return (uintptr_t)items >> 1 & 1; }

/* The part of the window's row `ky` that lies inside the input, and its place in a filter. */
static inline const int16_t *run_at(const exact_layer *layer, int32_t ky, int32_t *place)
{
    const dlq_window *w = layer->window;
    const int16_t *row = dlq_row(layer->in, layer->rows.origin + ky);
    *place = (ky * w->kernel_x + layer->columns.begin) * w->channels;
    return row + (layer->columns.origin + layer->columns.begin) * w->channels;
}

static inline int32_t run_length(const exact_layer *layer)
{
    return (layer->columns.end - layer->columns.begin) * layer->window->channels;
}

static void gather(const exact_layer *layer, int16_t *patch)
{
    int32_t place, length = run_length(layer);
    if (length * (layer->rows.end - layer->rows.begin) < layer->length)
        memset(patch, 0, sizeof *patch * (size_t)layer->length);
    for (int32_t ky = layer->rows.begin; ky < layer->rows.end; ky++) {
        const int16_t *run = run_at(layer, ky, &place);
        memcpy(patch + place, run, sizeof *patch * (size_t)length);
    }
}

static void sum_patches(const exact_layer *layer, int32_t first, int32_t count, int64_t *sums)
{
    int32_t length = layer->length, quads = length & ~3;
    for (int32_t i = 0; i < count; i++) {
        const int16_t *weights = layer->weights + (first + i) * length;
        const int16_t *patch = layer->patches[!parity(weights)];
        sums[i] = parity(weights) ? DLQ_DOT(patch, weights, quads) : DLQ_DOT(weights, patch, quads);
        for (int32_t rest = quads; rest < length; rest++) sums[i] += patch[rest] * weights[rest];
    }
}

static void sum_in_place(const exact_layer *layer, int32_t first, int32_t count, int64_t *sums)
{
    int32_t place, length = run_length(layer), step = layer->window->channels;
    for (int32_t i = 0; i < count; i++) sums[i] = 0;
    for (int32_t ky = layer->rows.begin; ky < layer->rows.end; ky++) {
        const int16_t *run = run_at(layer, ky, &place), *weights = layer->weights + place;
        for (int32_t i = 0; i < count; i++) {
            int64_t sum = sums[i];
            if (layer->is_depthwise)
                for (int32_t at = first + i; at < length; at += step) sum += run[at] * weights[at];
            else
                sum += dlq_dot_c(run, weights + (first + i) * layer->length, length);
            sums[i] = sum;
        }
    }
}

static void run_pixel(const exact_layer *layer, dlq_range channels, int16_t *out)
{
    int64_t sums[BATCH];
    bool has_patches = layer->patches[0] || layer->patches[1];
    for (int i = 0; i < 2; i++)
        if (layer->patches[i]) gather(layer, layer->patches[i]);
    for (int32_t first = channels.begin; first < channels.end; first += BATCH) {
        int32_t count = dlq_min(BATCH, channels.end - first);
        (has_patches ? sum_patches : sum_in_place)(layer, first, count, sums);
        dlq_finish_sums(layer->stage, sums, first, count, out);
    }
}

static void run_block(exact_layer *layer, const dlq_rows *out, dlq_feed *feed, dlq_range channels)
{
    const dlq_window *w = layer->window;
    for (int32_t y = 0; y < (int32_t)out->count; y++) {
        dlq_feed_row(feed, w, y);
        layer->rows = dlq_rows_inside(w, y);
        int16_t *row = dlq_row(out, y);
        for (int32_t x = 0; x < w->out_width; x++) {
            layer->columns = dlq_columns_inside(w, x);
            run_pixel(layer, channels, row + x * w->out_channels);
        }
    }
}

bool dlq_run_exact(const dlq_task *task, const dlq_output_stage *stage, dlq_range channels)
{
    dlq_feed feed;
    int32_t length = task->filter.count / task->outputs;
    exact_layer layer = {&task->window,    stage,
                         &feed.rows,       task->filter.item,
                         .length = length, .is_depthwise = task->flags & DLQ_DEPTHWISE};
    int16_t *work = NULL;
    if (!(task->flags & (DLQ_DEPTHWISE | DLQ_IN_C)) && length >= 4) {
        int first = !parity(layer.weights);
        if (!(work = dlq_scratch(length * (1 + length % 2) + 1, sizeof *work))) return false;
        layer.patches[first] = work + first;
        if (length % 2) layer.patches[!first] = work + first + length;
    }

    /* Blocks keep weights in the flash cache from one pixel to the next. */
    bool is_one_pixel = task->out.count == 1 && task->window.out_width == 1;
    int32_t block = is_one_pixel ? task->outputs : dlq_block_channels(task, length);
    bool is_open = dlq_open_feed(&feed, &task->in, &task->window, DLQ_Q16, false);
    for (int32_t c = channels.begin; is_open && c < channels.end; c += block)
        run_block(&layer, &task->out, &feed, (dlq_range){c, dlq_min(c + block, channels.end)});
    dlq_close_feed(&feed);
    dl_lib_free(work);
    return is_open;
}
