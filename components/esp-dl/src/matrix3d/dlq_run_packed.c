/* Convolution on the fast loops. The caller's weights are repacked a block at a time, and their
 * magnitudes, added up on the way, prove which loop can hold the sums. */
#include "dlq_matrix_memory.h"
#include "dlq_slopes.h"
#include "dlq_task.h"

/* A longer strip saves little time. */
enum { STRIP_ITEMS = 1024, FEWEST_STRIP_PIXELS = 4, SHORTEST_LENGTH = 8 };

/* Lays the layer out as dlq/chips/mac16.py does. Gives the elements of a packed column. */
static int32_t lay_out(dlq_conv_q16_params *conv)
{
    const dlq_window *w = &conv->window;
    int32_t column = w->kernel_y * w->channels;
    conv->advance = dlq_min(w->stride_x, w->kernel_x);
    column += conv->advance & column & 1; /* keeps windows word aligned */
    conv->length = dlq_max((w->kernel_x * column + 3) & ~3, SHORTEST_LENGTH);
    if (w->kernel_x * w->kernel_y == 1 && w->stride_x == 1 && w->stride_y == 1 &&
        conv->length == w->channels)
        return column;
    int32_t fitting = (STRIP_ITEMS - conv->length) / (conv->advance * column) + 1;
    int32_t strips = (w->out_width - 1) / dlq_max(fitting, FEWEST_STRIP_PIXELS) + 1;
    conv->strip_pixels = (w->out_width - 1) / strips + 1;
    return conv->column = column;
}

/* From [ky][kx][input] to [kx][ky][input]. Gives the total of the magnitudes. */
static uint32_t pack_filter(int16_t *to, const int16_t *from, const dlq_window *w, int32_t column)
{
    uint32_t magnitudes = 0;
    int32_t inputs = w->channels;
    for (int32_t ky = 0; ky < w->kernel_y; ky++) {
        for (int32_t kx = 0; kx < w->kernel_x; kx++, from += inputs) {
            int16_t *run = to + kx * column + ky * inputs;
            int32_t i = 0;
            for (; i < (inputs & ~1); i += 2) { /* a pair fills the load stalls */
                int32_t a = from[i], b = from[i + 1];
                run[i] = (int16_t)a, run[i + 1] = (int16_t)b;
                magnitudes += (uint32_t)((a < 0 ? -a : a) + (b < 0 ? -b : b));
            }
            if (i < inputs)
                run[i] = from[i], magnitudes += (uint32_t)(from[i] < 0 ? -from[i] : from[i]);
        }
    }
    return magnitudes;
}

static dlq_dots_loop *pick_loop(const dlq_conv_q16_params *conv, dlq_fit_class fit, bool in_c)
{
    bool is_exact = conv->stage;
#ifdef DLQ_HAVE_MAC16
    if (!in_c) {
        if (conv->length > DLQ_WIDE_LENGTH || (conv->column && conv->strip_pixels <= 3))
            return is_exact ? dlq_dots_long_exact_mac16 : dlq_dots_long_clamp_mac16;
        if (is_exact) return dlq_dots_wide_exact_mac16;
        if (conv->length > DLQ_NARROW_LENGTH || fit == DLQ_FITS_WIDE)
            return dlq_dots_wide_clamp_mac16;
        if (conv->column && conv->advance * conv->column != conv->length)
            return dlq_dots_narrow_clamp_mac16;
        return dlq_dots_packed_clamp_mac16;
    }
#endif
    (void)in_c;
    if (is_exact) return dlq_dots_exact_c;
    return fit == DLQ_FITS_NARROW ? dlq_dots_narrow_c : dlq_dots_wide_c;
}

bool dlq_run_packed(const dlq_task *task, const dlq_output_stage *stage)
{
    enum { LOOP = 1, STAGE };
    dlq_routine *functions[] = {NULL, NULL, (dlq_routine *)dlq_stage_exact_slopes};
    dlq_sloped_conv sloped = {.conv = {.window = task->window,
                                       .groups = 1,
                                       .low = (int16_t)stage->low,
                                       .high = (int16_t)stage->high,
                                       .loop = LOOP,
                                       .stage = stage->alpha ? STAGE : 0}};
    dlq_conv_q16_params *const conv = &sloped.conv;
    int32_t column = lay_out(conv), length = conv->length, block = dlq_block_channels(task, length);
    int32_t weight_items = DLQ_WEIGHTS_BEFORE + block * length + DLQ_WEIGHTS_AFTER;
    int32_t strip_items =
        conv->column ? (conv->strip_pixels - 1) * conv->advance * column + length : 0;
    int32_t tile_sums = stage->alpha ? DLQ_TILE_SUMS : 0;
    dlq_exact *tile = dlq_scratch(1, tile_sums * (int32_t)sizeof *tile +
                                         (block + 1) * (int32_t)sizeof(dlq_channel) +
                                         2 * (weight_items + strip_items));
    if (!tile) return false;
    dlq_channel *channels = (dlq_channel *)(void *)(tile + tile_sums);
    int16_t *weights = (int16_t *)(channels + block + 1);
    const uint8_t *base = (uint8_t *)(weights + weight_items); /* no offset may be 0 */
    conv->channels = (int32_t)((uint8_t *)channels - base);
    conv->weights = (int32_t)((uint8_t *)(weights + DLQ_WEIGHTS_BEFORE) - base);
    conv->filter_step = length;

    dlq_feed feed;
    dlq_job job = {.out = task->out,
                   .scratch = weights + weight_items,
                   .constants = base,
                   .functions = functions};
    bool is_sound = dlq_open_feed(&feed, &task->in, &conv->window, DLQ_Q16, !conv->column);
    int32_t filter_items = task->filter.count / task->outputs;
    for (int32_t first = 0; is_sound && first < task->outputs; first += block) {
        int32_t count = dlq_min(block, task->outputs - first);
        dlq_fit_class worst = DLQ_FITS_NARROW;
        for (int32_t c = 0; c < count && worst != DLQ_FITS_NO_LOOP; c++) {
            const int16_t *filter = dlq_item_at(&task->filter, (first + c) * filter_items);
            uint32_t magnitudes = pack_filter(weights + DLQ_WEIGHTS_BEFORE + c * length, filter,
                                              &conv->window, column);
            int64_t bias;
            dlq_fit_class fit =
                dlq_prove_channel(stage, first + c, dlq_reach(task, magnitudes), &bias);
            channels[c] =
                (dlq_channel){(uint32_t)bias, (int16_t)(bias >> 32), (int16_t)-stage->sum_exponent};
            if (fit > worst) worst = fit;
        }
        if (worst == DLQ_FITS_NO_LOOP) {
            is_sound = dlq_run_exact(task, stage, (dlq_range){first, first + count});
            continue;
        }
        functions[LOOP] = (dlq_routine *)pick_loop(conv, worst, task->flags & DLQ_IN_C);
        if (stage->alpha)
            sloped.slopes = (dlq_slopes){stage->alpha + first, stage->alpha_exponent, tile};
        job.c.end = count;
        job.out.data = task->out.data + 2 * first;
        dlq_run_fed(dlq_conv_q16, conv, &job, &feed, &conv->window, (int32_t)task->out.count);
    }
    dlq_close_feed(&feed);
    dl_lib_free(tile);
    return is_sound;
}
