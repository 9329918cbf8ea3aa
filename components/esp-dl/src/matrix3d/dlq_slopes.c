#include "dlq_slopes.h"

enum { TILE_CHANNELS = 16, TILE_GROUPS = 32 };

static inline int16_t finished(dlq_exact sum, int32_t alpha, int32_t shift)
{
    int32_t value = sum.whole + (int32_t)(sum.fraction >> 31);
    if (DLQ_UNLIKELY(sum.whole < INT16_MIN)) {
        int64_t product = (int64_t)sum.whole * alpha + ((int64_t)sum.fraction * alpha >> 32);
        return dlq_clamp_wide(dlq_round_shift_wide(product, shift), INT16_MIN, INT16_MAX);
    }
    if (sum.whole < 0) value = dlq_sloped(sum.whole, sum.fraction, alpha, shift - 1);
    return dlq_clamp(value, INT16_MIN, INT16_MAX);
}

static void finish_in_c(const dlq_exact_tile *tile)
{
    dlq_exact_tile t = *tile;
    for (int32_t p = 0; p < t.pixel_count; p++, t.output += t.output_step)
        for (int32_t c = 0; c < t.channel_count; c++)
            t.output[c] = finished(*t.sums++, t.alpha[c], t.shift);
}

static void finish_tile(const dlq_slopes *slopes, int32_t first, int32_t channels, int32_t pixels,
                        int16_t *out, int32_t out_step)
{
    const dlq_exact_tile tile = {slopes->tile, slopes->alpha + first,  out, channels, pixels,
                                 out_step,     -slopes->alpha_exponent};
    if (DLQ_MAC16_OR(dlq_finish_tile_xtensa(&tile) < INT16_MIN, true)) finish_in_c(&tile);
}

int dlq_stage_exact_slopes(const dlq_conv_q16_params *conv, const dlq_job *job, dlq_dots *dots,
                           int32_t y, int32_t x, int32_t c)
{
    (void)y, (void)x;
    const dlq_slopes *slopes = &((const dlq_sloped_conv *)conv)->slopes;
    dlq_dots part = *dots;
    part.output = (int16_t *)(void *)slopes->tile;
    for (int32_t p = 0; p < dots->pixel_count; p += part.pixel_count) {
        part.pixel_count = dlq_min(DLQ_TILE_SUMS / TILE_CHANNELS, dots->pixel_count - p);
        part.input = dots->input + p * dots->input_step;
        for (int32_t at = 0; at < dots->channel_count; at += part.channel_count) {
            part.channel_count =
                dlq_min(DLQ_TILE_SUMS / part.pixel_count, dots->channel_count - at);
            part.output_step = part.channel_count;
            part.weights = dots->weights + at * dots->length, part.channels = dots->channels + at;
            DLQ_FUNCTION(dlq_dots_loop, job, conv->loop)(&part);
            finish_tile(slopes, c + at, part.channel_count, part.pixel_count,
                        dots->output + p * dots->output_step + at, dots->output_step);
        }
    }
    return 0;
}

int dlq_taps_with_slopes(const dlq_taps *taps)
{
    const dlq_sloped_depthwise *layer = taps->layer;
    dlq_taps part = *taps;
    part.output = (int16_t *)(void *)layer->slopes.tile;
    for (int32_t g = 0; g < taps->group_count; g += part.group_count) {
        part.group_count = dlq_min(TILE_GROUPS, taps->group_count - g);
        part.filters = taps->filters + g, part.output_step = 4 * part.group_count;
        for (int32_t p = 0; p < taps->pixel_count; p += part.pixel_count) {
            part.pixel_count = dlq_min(DLQ_TILE_SUMS / part.output_step, taps->pixel_count - p);
            for (int tap = 0; tap < 9; tap++)
                if (!(taps->padded >> tap & 1))
                    part.taps[tap] = taps->taps[tap] + p * taps->input_step + 4 * g;
            layer->exact_loop(&part);
            finish_tile(&layer->slopes, 4 * g, part.output_step, part.pixel_count,
                        taps->output + p * taps->output_step + 4 * g, taps->output_step);
        }
    }
    return 0;
}
