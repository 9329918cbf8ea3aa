/* A depthwise window over a whole input, as one step of a stream takes it over a history. */
#include "dlq_fixed.h"
#include "dlq_stream.h"

#ifndef DLQ_HAVE_MAC16
static void fir_c(const dlq_dots *dots)
{
    const int16_t *weights = dots->weights;
    for (int32_t c = 0; c < dots->channel_count; c++, weights += (dots->length + 1) & ~1) {
        const dlq_channel *stage = &dots->channels[c];
        int64_t sum = stage->bias_high * (INT64_C(1) << 32) + stage->bias_low;
        for (int32_t i = 0; i < dots->length; i++)
            sum += dots->input[c + i * dots->input_step] * weights[i];
        dots->output[c] = dlq_clamp_wide(sum >> stage->shift, dots->low, dots->high);
    }
}
#endif

dlq_status DLQ_HOT(dlq_fir_q16)(const void *params, const dlq_job *job)
{
    const dlq_fir_q16_params *fir = params;
    const int32_t first = job->c.begin;
    dlq_dots dots;
    dots.input = (const int16_t *)dlq_row(&job->in[0], 0) + first;
    dots.output = (int16_t *)dlq_row(&job->out, 0) + first;
    dots.weights = DLQ_TABLE(int16_t, job, fir->weights) + first * ((fir->taps + 1) & ~1);
    dots.channels = DLQ_TABLE(dlq_channel, job, fir->channels) + first;
    dots.channel_count = job->c.end - first;
    dots.length = fir->taps, dots.input_step = fir->channel_count;
    dots.low = fir->low, dots.high = fir->high;
    DLQ_MAC16_OR(dlq_fir_mac16, fir_c)(&dots);

    dlq_extremes seen = {0, 0};
    for (int32_t c = 0; job->watch && c < dots.channel_count; c++) dlq_see(&seen, dots.output[c]);
    return dlq_status_of(dlq_reached(seen, job->watch));
}
