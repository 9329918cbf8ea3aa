#include <float.h>

#include "../runtime/dlq_window.h"
#include "dlq_float.h"

/* Four sums hide the latency of a multiply-add. */
float DLQ_APART(dlq_dot_real)(const float *a, const float *b, int32_t length)
{
    float first = 0.0f, second = 0.0f, third = 0.0f, fourth = 0.0f;
    for (int32_t quads = length / 4; quads > 0; quads--, a += 4, b += 4) {
        first += a[0] * b[0];
        second += a[1] * b[1];
        third += a[2] * b[2];
        fourth += a[3] * b[3];
    }
    for (int32_t i = 0; i < length % 4; i++) first += a[i] * b[i];
    return (first + second) + (third + fourth);
}

/* Adds the dot products of `in` with four filters, which share each load of it. */
static void DLQ_APART(dlq_add_four_dots)(const float *in, const float *weights, int32_t filter,
                                         int32_t length, float *out)
{
    const float *b = weights + filter, *c = b + filter, *d = c + filter;
    float first = out[0], second = out[1], third = out[2], fourth = out[3];
    for (int32_t pairs = length / 2; pairs > 0; pairs--) {
        first += in[0] * weights[0], second += in[0] * b[0];
        third += in[0] * c[0], fourth += in[0] * d[0];
        first += in[1] * weights[1], second += in[1] * b[1];
        third += in[1] * c[1], fourth += in[1] * d[1];
        in += 2, weights += 2, b += 2, c += 2, d += 2;
    }
    if (length % 2)
        first += *in * *weights, second += *in * *b, third += *in * *c, fourth += *in * *d;
    out[0] = first, out[1] = second, out[2] = third, out[3] = fourth;
}

/* Fours always begin at a multiple of 4, so that no cut of the channels changes a sum's order. */
static inline void add_dots(const float *in, const float *weights, int32_t filter, int32_t length,
                            dlq_range channels, float *out)
{
    int32_t c = channels.begin;
    for (; c < channels.end && c % 4; c++, weights += filter)
        out[c] += dlq_dot_real(in, weights, length);
    for (; c + 4 <= channels.end; c += 4, weights += 4 * filter)
        dlq_add_four_dots(in, weights, filter, length, out + c);
    for (; c < channels.end; c++, weights += filter) out[c] += dlq_dot_real(in, weights, length);
}

/* Adds one input pixel's part to the outputs of `channels`. */
static inline void add_tap(const dlq_real_filters *conv, const float *pixel, int32_t tap,
                           dlq_range channels, float *out)
{
    const dlq_window *w = &conv->window;
    int32_t taps = w->kernel_y * w->kernel_x;
    if (conv->groups == w->channels && w->channels == w->out_channels) {
        for (int32_t c = channels.begin; c < channels.end; c++)
            out[c] += pixel[c] * conv->weights[c * taps + tap];
        return;
    }
    int32_t inputs = w->channels / conv->groups, outputs = w->out_channels / conv->groups;
    for (dlq_range own = {channels.begin, 0}; own.begin < channels.end; own.begin = own.end) {
        int32_t group = own.begin / outputs;
        own.end = (group + 1) * outputs < channels.end ? (group + 1) * outputs : channels.end;
        add_dots(pixel + group * inputs, conv->weights + (own.begin * taps + tap) * inputs,
                 taps * inputs, inputs, own, out);
    }
}

/* The same for `count` neighbouring pixels, which one dot product covers if it can. */
static inline void add_taps(const dlq_real_filters *conv, const float *pixel, int32_t tap,
                            int32_t count, dlq_range channels, float *out)
{
    const dlq_window *w = &conv->window;
    if (conv->groups > 1 || w->dilation_x > 1) {
        for (int32_t i = 0; i < count; i++)
            add_tap(conv, pixel + i * w->dilation_x * w->channels, tap + i, channels, out);
        return;
    }
    int32_t filter = w->kernel_y * w->kernel_x * w->channels, length = count * w->channels;
    const float *weights = conv->weights + tap * w->channels;
    add_dots(pixel, weights + channels.begin * filter, filter, length, channels, out);
}

dlq_status DLQ_APART(dlq_run_real_filters)(const void *params, const dlq_job *job)
{
    const dlq_real_filters *conv = params;
    const dlq_window *w = &conv->window;
    const int has_clamp = conv->low > -FLT_MAX || conv->high < FLT_MAX;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dlq_span rows = dlq_rows_inside(w, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            dlq_span columns = dlq_columns_inside(w, x);
            float *out = (float *)dlq_row(&job->out, y) + x * w->out_channels;
            for (int32_t c = job->c.begin; c < job->c.end; c++) out[c] = conv->bias[c];
            int32_t left = columns.origin + columns.begin * w->dilation_x;
            for (int32_t ky = rows.begin; ky < rows.end && columns.begin < columns.end; ky++) {
                const float *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
                add_taps(conv, row + left * w->channels, ky * w->kernel_x + columns.begin,
                         columns.end - columns.begin, job->c, out);
            }
            for (int32_t c = job->c.begin; has_clamp && c < job->c.end; c++)
                out[c] = dlq_clamp_real(out[c], conv->low, conv->high);
        }
    }
    return DLQ_OK;
}

dlq_status dlq_conv_real(const void *params, const dlq_job *job)
{
    const dlq_conv_real_params *p = params;
    const dlq_real_filters filters = {
        p->window, p->groups, DLQ_TABLE(float, job, p->weights), DLQ_TABLE(float, job, p->bias),
        p->low,    p->high};
    return dlq_run_real_filters(&filters, job);
}

dlq_status dlq_matmul_real(const void *params, const dlq_job *job)
{
    const dlq_matmul_real_params *product = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *a = dlq_row(&job->in[0], y), *b = dlq_row(&job->in[1], y);
        float *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[x * product->channels + c] =
                    dlq_dot_real(a + x * product->depth, b + c * product->depth, product->depth);
    }
    return DLQ_OK;
}
