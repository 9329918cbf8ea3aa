/* Kernels that normalise each pixel's channels. */
#include "dlq_float.h"

static void softmax_pixel(const dlq_softmax_real_params *softmax, const float *in, float *out)
{
    float peak = in[0], total = 0.0f;
    for (int32_t c = 1; c < softmax->channels; c++) peak = in[c] > peak ? in[c] : peak;
    for (int32_t c = 0; c < softmax->channels; c++) {
        float weight = expf(in[c] - peak);
        out[c] = softmax->is_log ? in[c] - peak : weight;
        total += weight;
    }
    float scale = softmax->is_log ? 1.0f : 1.0f / total;
    float offset = softmax->is_log ? logf(total) : 0.0f;
    for (int32_t c = 0; c < softmax->channels; c++) out[c] = out[c] * scale - offset;
}

dlq_status dlq_softmax_real(const void *params, const dlq_job *job)
{
    const dlq_softmax_real_params *softmax = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *in = dlq_row(&job->in[0], y);
        float *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            softmax_pixel(softmax, in + x * softmax->channels, out + x * softmax->channels);
    }
    return DLQ_OK;
}

static void standardize_pixel(const dlq_standardize_real_params *norm, const float *in, float *out)
{
    float mean = 0.0f;
    for (int32_t c = 0; c < norm->channels; c++) mean += in[c];
    mean /= (float)norm->channels;
    for (int32_t c = 0; c < norm->channels; c++) out[c] = in[c] - mean;
    float variance = dlq_dot_real(out, out, norm->channels) / (float)norm->channels;
    float scale = 1.0f / sqrtf(variance + norm->epsilon);
    for (int32_t c = 0; c < norm->channels; c++) out[c] *= scale;
}

dlq_status dlq_standardize_real(const void *params, const dlq_job *job)
{
    const dlq_standardize_real_params *norm = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *in = dlq_row(&job->in[0], y);
        float *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            standardize_pixel(norm, in + x * norm->channels, out + x * norm->channels);
    }
    return DLQ_OK;
}
