/* A softmax over many pixels of few channels, with weights of 15 bits. */
#include "dlq_table.h"

enum { DISTANCE_EXPONENT = -11 };

#ifndef DLQ_HAVE_PIE
static void share_out(const dlq_shares *s, const dlq_spacing *spacing, const dlq_rise *rises)
{
    const int32_t channels = s->vectors * DLQ_LANES, half = dlq_half(s->shift);
    for (int32_t p = 0; p < s->pixel_count; p++) {
        const int16_t *in = s->input + p * channels;
        int16_t *out = s->output + p * channels;
        int32_t peak = INT16_MIN, total = 0;
        for (int32_t c = 0; c < channels; c++) peak = dlq_max(peak, in[c]);
        for (int32_t c = 0; c < channels; c++) {
            const int16_t distance =
                dlq_saturate(((in[c] - peak) * *s->factors + half) >> s->shift);
            total += out[c] = (int16_t)dlq_look_up_rise(spacing, rises, distance);
        }
        const int32_t factor = dlq_min(((1 << 30) + total / 2) / total, INT16_MAX);
        for (int32_t c = 0; c < channels; c++)
            out[c] = (int16_t)dlq_round_shift(out[c] * factor, 15);
    }
}
#else
static inline void share_out(const dlq_shares *s, const dlq_spacing *spacing, const dlq_rise *rises)
{
    dlq_distances_pie(s);
    dlq_rises_pie(s->output, s->output, s->pixel_count * s->vectors, spacing, rises);
    dlq_shares_pie(s);
}
#endif

dlq_status dlq_softmax_lanes_q16(const void *params, const dlq_job *job)
{
    enum { BATCH = 2048 }; /* values, which stay in the cache from step to step */
    const dlq_softmax_lanes_q16_params *p = params;
    const int32_t bits = p->exponent - DISTANCE_EXPONENT;
    dlq_shares s DLQ_VECTOR_ALIGNED;
    s.shift = dlq_min(dlq_max(-bits, 0), 17), s.vectors = p->channels / DLQ_LANES;
    s.factors[0] = (int16_t)(bits > 14 ? INT16_MAX : 1 << dlq_max(bits, 0));
    s.factors[1] = (int16_t)-s.factors[0];
    s.factors[2] = (int16_t)dlq_half(s.shift - s.shift / 2);
    s.factors[3] = (int16_t)(1 << s.shift / 2);
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t x = job->x.begin; x < job->x.end; x += s.pixel_count) {
            s.pixel_count = dlq_min(job->x.end - x, BATCH / p->channels);
            s.input = (const int16_t *)dlq_row(&job->in[0], y) + x * p->channels;
            s.output = (int16_t *)dlq_row(&job->out, y) + x * p->channels;
            share_out(&s, DLQ_TABLE(dlq_spacing, job, p->spacing),
                      DLQ_TABLE(dlq_rise, job, p->rises));
        }
    }
    return DLQ_OK;
}
