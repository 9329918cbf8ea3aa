/* Convolutions with layouts of their own. Where they cannot be restaged, they read their windows in
 * place, a few channels at a time. */
#include "../runtime/dlq_window.h"
#include "dlq_q16.h"
#include "dlq_rescale.h"
#include "dlq_stream.h"

/* One layout of weights. `c` is the first of `width` channels. */
typedef struct {
    int32_t width;
    void (*add_tap)(const void *layer, const int16_t *pixel, int32_t tap, int32_t c, int64_t *sums);
    int32_t (*finish)(const void *layer, const dlq_shifts *shifts, int64_t sum, int32_t c);
} layout;

static DLQ_SMALL dlq_status run_windows(const void *layer, const dlq_window *w, const dlq_job *job,
                                        const layout *weights)
{
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const dlq_span rows = dlq_rows_inside(w, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const dlq_span columns = dlq_columns_inside(w, x);
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * w->out_channels;
            for (int32_t c = job->c.begin; c < job->c.end; c += weights->width) {
                int64_t sums[DLQ_GROUP] = {0};
                for (int32_t ky = rows.begin; ky < rows.end; ky++) {
                    const int16_t *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
                    for (int32_t kx = columns.begin; kx < columns.end; kx++)
                        weights->add_tap(layer,
                                         row + (columns.origin + kx * w->dilation_x) * w->channels,
                                         ky * w->kernel_x + kx, c, sums);
                }
                for (int32_t i = 0; i < weights->width; i++)
                    out[c + i] =
                        dlq_limit(job->shifts, weights->finish(layer, job->shifts, sums[i], c + i));
            }
        }
    }
    return DLQ_OK;
}

static void add_group_tap(const void *layer, const int16_t *pixel, int32_t tap, int32_t c,
                          int64_t *sums)
{
    const dlq_filter_group *group = (const dlq_filter_group *)layer + c / 4;
    for (int i = 0; i < 4; i++) sums[i] += pixel[c + i] * group->weights[i / 2 + i % 2 * 2][tap];
}

static int32_t finish_group(const void *layer, const dlq_shifts *shifts, int64_t sum, int32_t c)
{
    const dlq_filter_group *group = (const dlq_filter_group *)layer + c / 4;
    const dlq_channel own = {group->bias_low[c % 4], group->bias_high[c % 4], group->shift[c % 4]};
    return dlq_finish_sum(shifts, sum, 0, dlq_bias_of(&own), own.shift);
}

static dlq_status depthwise_exactly(const void *params, const dlq_job *job)
{
    static const layout groups = {DLQ_GROUP, add_group_tap, finish_group};
    const dlq_depthwise_q16_params *p = params;
    return run_windows(DLQ_TABLE(void, job, p->filters), &p->window, job, &groups);
}

DLQ_SMALL dlq_status dlq_depthwise_shifted(const void *params, const dlq_job *job)
{
    dlq_depthwise_q16_params p = *(const dlq_depthwise_q16_params *)params;
    const dlq_restaging how = {&p.window, &p.filters, NULL, p.low, p.high, depthwise_exactly};
    p.low = job->shifts->low, p.high = job->shifts->high;
    return dlq_run_restaged(params, job, &how);
}

typedef struct {
    const int16_t *weights;
    const dlq_channel *channels;
    int32_t is_leftwards;
} picture_layer;

static void add_picture_tap(const void *layer, const int16_t *pixel, int32_t tap, int32_t c,
                            int64_t *sums)
{
    /* For each place of the window, its weight. dlq_picture_dots has the reverse. */
    static const uint8_t order[] = {25, 26, 0,  24, 2, 20, 21, 22, 23, 27, 4,  5,  6, 7,
                                    8,  9,  10, 11, 1, 12, 13, 14, 15, 16, 17, 18, 19};
    const picture_layer *p = layer;
    for (int i = 0; i < 3; i++) {
        int32_t within = tap % 3 * 3 + i;
        int32_t place = tap / 3 * 9 + (p->is_leftwards ? 8 - within : within);
        *sums += pixel[i] * p->weights[c * DLQ_PICTURE_LENGTH + order[place]];
    }
}

static int32_t finish_picture(const void *layer, const dlq_shifts *shifts, int64_t sum, int32_t c)
{
    const dlq_channel *own = ((const picture_layer *)layer)->channels + c;
    return dlq_finish_sum(shifts, sum, 0, dlq_bias_of(own), own->shift);
}

static dlq_status picture_exactly(const void *params, const dlq_job *job)
{
    static const layout picture = {1, add_picture_tap, finish_picture};
    const dlq_picture_q16_params *p = params;
    const picture_layer layer = {DLQ_TABLE(int16_t, job, p->weights),
                                 DLQ_TABLE(dlq_channel, job, p->channels), p->window.pad_x};
    return run_windows(&layer, &p->window, job, &picture);
}

DLQ_SMALL dlq_status dlq_picture_shifted(const void *params, const dlq_job *job)
{
    dlq_picture_q16_params p = *(const dlq_picture_q16_params *)params;
    const dlq_restaging how = {&p.window, &p.channels, DLQ_TABLE(dlq_channel, job, p.channels),
                               p.low,     p.high,      picture_exactly};
    p.low = job->shifts->low, p.high = job->shifts->high;
    return dlq_run_restaged(params, job, &how);
}

typedef struct {
    picture_layer plain; /* first, for finish_picture */
    int32_t inputs;
} winograd_layer;

/* A filter's middle row is the difference of its first two parts. */
static void add_winograd_tap(const void *layer, const int16_t *pixel, int32_t tap, int32_t c,
                             int64_t *sums)
{
    static const uint8_t part_of_row[] = {2, 0, 3};
    const winograd_layer *p = layer;
    const int16_t *weights =
        p->plain.weights + (12 * c + 3 * part_of_row[tap / 3] + tap % 3) * p->inputs;
    *sums += DLQ_DOT(pixel, weights, p->inputs);
    if (tap / 3 == 1) *sums -= DLQ_DOT(pixel, weights + 3 * p->inputs, p->inputs);
}

static dlq_status winograd_exactly(const void *params, const dlq_job *job)
{
    static const layout parts = {1, add_winograd_tap, finish_picture};
    const dlq_winograd_q16_params *p = params;
    const winograd_layer layer = {{DLQ_TABLE(int16_t, job, p->conv.weights),
                                   DLQ_TABLE(dlq_channel, job, p->plain_channels), 0},
                                  p->conv.window.channels};
    return run_windows(&layer, &p->conv.window, job, &parts);
}

DLQ_SMALL dlq_status dlq_winograd_shifted(const void *params, const dlq_job *job)
{
    dlq_winograd_q16_params p = *(const dlq_winograd_q16_params *)params;
    return dlq_restage_conv(params, job, &p.conv, p.plain_channels, winograd_exactly);
}

dlq_status dlq_fir_shifted(const void *params, const dlq_job *job)
{
    const dlq_fir_q16_params *fir = params;
    const int16_t *in = dlq_row(&job->in[0], 0);
    int16_t *out = dlq_row(&job->out, 0);
    for (int32_t c = job->c.begin; c < job->c.end; c++) {
        const int16_t *weights = DLQ_TABLE(int16_t, job, fir->weights) + c * ((fir->taps + 1) & ~1);
        const dlq_channel *own = DLQ_TABLE(dlq_channel, job, fir->channels) + c;
        int64_t sum = 0;
        for (int32_t i = 0; i < fir->taps; i++) sum += in[c + i * fir->channel_count] * weights[i];
        out[c] = dlq_limit(job->shifts,
                           dlq_finish_sum(job->shifts, sum, 0, dlq_bias_of(own), own->shift));
    }
    return DLQ_OK;
}
