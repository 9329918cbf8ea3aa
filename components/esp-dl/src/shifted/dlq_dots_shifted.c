/* Layers that are dot products, in the layouts of dlq_arch.h. */
#include "dlq_rescale.h"

static DLQ_SMALL int stage_exactly(const dlq_conv_q16_params *conv, const dlq_job *job,
                                   dlq_dots *dots, int32_t y, int32_t x, int32_t first)
{
    const int32_t joined = conv->shortcut_channels;
    const int16_t *extra_weights = DLQ_TABLE(int16_t, job, conv->extra_weights);
    const int16_t *shortcut = joined ? dlq_row(&job->in[1], y) : NULL;
    for (int32_t p = 0; p < dots->pixel_count; p++) {
        const int16_t *in = dots->input + p * dots->input_step;
        for (int32_t i = 0, c = first; i < dots->channel_count; i++, c++) {
            const int64_t sum = DLQ_DOT(in + i * dots->plane_step,
                                        dots->weights + i * conv->filter_step, dots->length);
            int32_t extra = c < joined ? shortcut[(x + p) * joined + c] * extra_weights[c] : 0;
            int32_t value = dlq_finish_sum(job->shifts, sum, extra, dlq_bias_of(dots->channels + i),
                                           dots->channels[i].shift);
            if (conv->extra_weights && !joined && value < 0)
                value = dlq_rescale((int64_t)value * extra_weights[c], 15);
            dots->output[p * dots->output_step + i] = dlq_limit(job->shifts, value);
        }
    }
    return 0;
}

enum { STAGE = 1, WIDEN };

/* `conv` begins a copy of the parameters. No loop is called, so a short list of functions serves.
 */
static inline dlq_status run_staged(dlq_kernel *kernel, dlq_conv_q16_params *conv,
                                    const dlq_job *job, dlq_stage *stage, dlq_routine *widen)
{
    dlq_routine *const functions[] = {NULL, (dlq_routine *)stage, widen};
    dlq_job own = *job;
    own.functions = functions, conv->stage = STAGE;
    return kernel(conv, &own);
}

/* A layer without weights has bytes. */
static inline void copy_layer(dlq_conv_bytes_q16_params *to, const dlq_conv_q16_params *conv)
{
    to->widen = 0;
    memcpy(to, conv, conv->weights ? sizeof *conv : sizeof *to);
}

DLQ_SMALL dlq_status dlq_run_with_stage(const void *params, const dlq_job *job, dlq_stage *stage)
{
    dlq_conv_bytes_q16_params layer;
    copy_layer(&layer, params);
    dlq_routine *widen = job->functions[layer.widen];
    layer.widen = WIDEN;
    const int may_be_dense = layer.conv.weights && !layer.conv.column; /* which has no stages */
    return run_staged(may_be_dense ? dlq_pointwise_q16 : job->shifts->kernel, &layer.conv, job,
                      stage, widen);
}

static DLQ_SMALL dlq_status conv_exactly(const void *params, const dlq_job *job)
{
    return dlq_run_with_stage(params, job, stage_exactly);
}

static DLQ_SMALL dlq_status planes_exactly(const void *params, const dlq_job *job)
{
    dlq_planes_q16_params layer = *(const dlq_planes_q16_params *)params;
    return run_staged(dlq_planes_q16, &layer.conv, job, stage_exactly, NULL);
}

DLQ_SMALL dlq_status dlq_conv_shifted(const void *params, const dlq_job *job)
{
    dlq_conv_bytes_q16_params layer;
    copy_layer(&layer, params);
    if (layer.conv.shortcut_channels && job->shifts->in[1] != job->shifts->in[0])
        return conv_exactly(params, job);
    return dlq_restage_conv(params, job, &layer.conv, layer.conv.channels, conv_exactly);
}

DLQ_SMALL dlq_status dlq_planes_shifted(const void *params, const dlq_job *job)
{
    dlq_planes_q16_params layer = *(const dlq_planes_q16_params *)params;
    return dlq_restage_conv(params, job, &layer.conv, layer.conv.channels, planes_exactly);
}

dlq_status dlq_dense_bytes_shifted(const void *params, const dlq_job *job)
{
    enum { PIECE = 256 }; /* whose sum fits 32 bits */
    const dlq_dense_bytes_q16_params *layer = params;
    const int32_t inputs = layer->window.channels;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + x * inputs;
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * layer->window.out_channels;
            for (int32_t c = job->c.begin; c < job->c.end; c++) {
                const dlq_byte_channel *stage =
                    DLQ_TABLE(dlq_byte_channel, job, layer->channels) + c;
                const int8_t *bytes = DLQ_TABLE(int8_t, job, layer->bytes) + c * layer->length;
                int64_t sum = 0;
                for (int32_t i = 0; i < inputs;) {
                    int32_t piece = 0, end = dlq_min(i + PIECE, inputs);
                    for (; i < end; i++) piece += in[i] * (bytes[i] - stage->zero);
                    sum += piece;
                }
                sum = sum * stage->multiplier >> 7;
                out[c] = dlq_limit(job->shifts,
                                   dlq_finish_sum(job->shifts, sum, 0, stage->bias, stage->shift));
            }
        }
    }
    return DLQ_OK;
}

dlq_status dlq_matmul_shifted(const void *params, const dlq_job *job)
{
    const dlq_matmul_q16_params *p = params;
    const dlq_shifts *s = job->shifts;
    const int32_t shift = p->stage.shift + s->out - s->in[0] - s->in[1];
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *a = dlq_row(&job->in[0], y), *b = dlq_row(&job->in[1], y);
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[x * p->channels + c] = dlq_limit(
                    s, dlq_rescale(dlq_dot_c(a + x * p->depth, b + c * p->depth, p->depth), shift));
    }
    return DLQ_OK;
}
