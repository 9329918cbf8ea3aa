/* What some convolutions do around their loops. */
#include "dlq_conv.h"

/* Vectors are stored whole and aligned, so other outputs pass through a buffer. */
int DLQ_HOT_ON_VECTORS(dlq_stage_outputs)(const dlq_conv_q16_params *conv, const dlq_job *job,
                                          dlq_dots *dots, int32_t y, int32_t x, int32_t first)
{
    enum { PIXELS = 16 };
    int16_t staged[PIXELS * DLQ_LANES] DLQ_VECTOR_ALIGNED;
    (void)y, (void)x, (void)first;
    dlq_dots part = *dots;
    part.output = staged, part.output_step = part.channel_count = DLQ_LANES;
    int has_reached = 0;
    for (int32_t c = 0; c < dots->channel_count; c += DLQ_LANES) {
        int32_t lanes = dlq_min(DLQ_LANES, dots->channel_count - c), step = dots->output_step;
        part.weights = dots->weights + c * (dots->length + DLQ_BLOCK_TAIL);
        for (int32_t done = 0; done < dots->pixel_count; done += PIXELS) {
            part.input = dots->input + done * dots->input_step;
            part.pixel_count = dlq_min(PIXELS, dots->pixel_count - done);
            has_reached |= dlq_loop_of(conv, job)(&part);
            int16_t *out = dots->output + done * step + c;
            for (int32_t lane = 0; lane < lanes; lane++)
                for (int32_t p = 0; p < part.pixel_count; p++)
                    out[p * step + lane] = staged[p * DLQ_LANES + lane];
        }
    }
    return has_reached;
}

int DLQ_HOT(dlq_stage_shortcut)(const dlq_conv_q16_params *conv, const dlq_job *job, dlq_dots *dots,
                                int32_t y, int32_t x, int32_t first)
{
    int32_t all = dots->channel_count;
    int32_t joined = dlq_max(dlq_min(all, conv->shortcut_channels - first), 0);
    dlq_dots part = *dots;
    part.extra_weights = DLQ_TABLE(int16_t, job, conv->extra_weights) + first;
    int has_reached = 0;
    if (DLQ_LIKELY(joined)) {
        part.channel_count = joined, part.shortcut_step = conv->shortcut_channels;
        part.shortcut = (const int16_t *)dlq_row(&job->in[1], y) + x * part.shortcut_step + first;
        has_reached = dlq_run_clamped(dlq_loop_of(conv, job), dlq_dots_shortcut_wide_c, &part);
    }
    if (joined == all) return has_reached;
    /* The other channels' extra weights are zeros, so any values serve. */
    part.channel_count = all - joined, part.output += joined;
    part.weights += joined * conv->filter_step;
    if (part.channels) part.channels += joined;
    part.shortcut = part.extra_weights += joined, part.shortcut_step = 0;
    return has_reached | dlq_run_clamped(dlq_loop_of(conv, job), dlq_dots_shortcut_wide_c, &part);
}

int DLQ_HOT(dlq_stage_slopes)(const dlq_conv_q16_params *conv, const dlq_job *job, dlq_dots *dots,
                              int32_t y, int32_t x, int32_t first)
{
    (void)y, (void)x;
    dots->extra_weights = DLQ_TABLE(int16_t, job, conv->extra_weights) + first;
    return dlq_run_clamped(dlq_loop_of(conv, job), dlq_dots_sloped_c, dots);
}
