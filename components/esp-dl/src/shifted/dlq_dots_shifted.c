/* Layers that are dot products. The usual kernels lay the windows out, and a stage does the rest.
 */
#include "dlq_q16.h"
#include "dlq_rescale.h"

/* A block's first two vectors come last. A window is one run, or one for each of its rows. */
static inline void add_block(const dlq_dots *dots, const int16_t *in, const int16_t *block,
                             int64_t *sums)
{
    const int32_t length = dots->plane_step ? dots->run_length : dots->length;
    dlq_add_lane_sums(in, block + (dots->length - 2) * DLQ_LANES, 2, sums);
    for (int32_t first = 0, done = 2; first + length <= dots->length; first += length, done = 0) {
        dlq_add_lane_sums(in + done, block + (first + done - 2) * DLQ_LANES, length - done, sums);
        in += dots->plane_step;
    }
}

static DLQ_SMALL int stage_shifted(const dlq_conv_q16_params *conv, const dlq_job *job,
                                   dlq_dots *dots, int32_t y, int32_t x, int32_t first)
{
    const int32_t joined = conv->shortcut_channels;
    const int16_t *extra_weights = DLQ_TABLE(int16_t, job, conv->extra_weights);
    const int16_t *shortcut = joined ? dlq_row(&job->in[1], y) : NULL;
    for (int32_t p = 0; p < dots->pixel_count; p++) {
        const int16_t *in = dots->input + p * dots->input_step, *tail = NULL;
        int64_t sums[DLQ_LANES];
        for (int32_t i = 0, c = first; i < dots->channel_count; i++, c++) {
            const int16_t *weights = dots->weights + i * conv->filter_step;
            int32_t extra = c < joined ? shortcut[(x + p) * joined + c] * extra_weights[c] : 0;
            int32_t value;
            if (dots->channels) {
                const int64_t sum = DLQ_DOT(in + i * dots->plane_step, weights, dots->length);
                value = dlq_finish_sum(job->shifts, sum, extra, dlq_bias_of(dots->channels + i),
                                       dots->channels[i].shift);
            } else {
                if (i % DLQ_LANES == 0) {
                    memset(sums, 0, sizeof sums);
                    add_block(dots, in, weights, sums);
                    tail = weights + DLQ_LANES * dots->length;
                }
                value =
                    dlq_finish_lane(job->shifts, sums[i % DLQ_LANES], extra, tail, i % DLQ_LANES);
            }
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
static DLQ_SMALL dlq_status run_staged(dlq_kernel *kernel, dlq_conv_q16_params *conv,
                                       const dlq_job *job, dlq_routine *widen)
{
    dlq_routine *const functions[] = {NULL, (dlq_routine *)stage_shifted, widen};
    dlq_job own = *job;
    own.functions = functions, conv->stage = STAGE;
    return kernel(conv, &own);
}

DLQ_SMALL dlq_status dlq_conv_shifted(const void *params, const dlq_job *job)
{
    dlq_conv_q16_params conv = *(const dlq_conv_q16_params *)params;
    return run_staged(job->shifts->kernel, &conv, job, NULL);
}

DLQ_SMALL dlq_status dlq_dense_shifted(const void *params, const dlq_job *job)
{
    dlq_conv_q16_params conv = *(const dlq_conv_q16_params *)params;
    return run_staged(dlq_pointwise_q16, &conv, job, NULL);
}

DLQ_SMALL dlq_status dlq_planes_shifted(const void *params, const dlq_job *job)
{
    dlq_planes_q16_params layer = *(const dlq_planes_q16_params *)params;
    return run_staged(dlq_planes_q16, &layer.conv, job, NULL);
}

DLQ_SMALL dlq_status dlq_conv_bytes_shifted(const void *params, const dlq_job *job)
{
    dlq_conv_bytes_q16_params layer = *(const dlq_conv_bytes_q16_params *)params;
    dlq_routine *widen = job->functions[layer.widen];
    layer.widen = WIDEN;
    return run_staged(job->shifts->kernel, &layer.conv, job, widen);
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
