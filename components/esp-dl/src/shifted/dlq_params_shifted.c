/* Layers whose usual kernel serves, with other parameters. */
#include "dlq_q16.h"
#include "dlq_rescale.h"
#include "dlq_stream.h"

DLQ_SMALL dlq_status dlq_quantize_shifted(const void *params, const dlq_job *job)
{
    dlq_quantize_params p = *(const dlq_quantize_params *)params;
    p.scale *= dlq_power_of_two(-job->shifts->out);
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_quantize_flat_shifted(const void *params, const dlq_job *job)
{
    dlq_flat_params p = *(const dlq_flat_params *)params;
    p.scale *= dlq_power_of_two(-job->shifts->out);
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_dequantize_shifted(const void *params, const dlq_job *job)
{
    dlq_dequantize_params p = *(const dlq_dequantize_params *)params;
    p.scale *= dlq_power_of_two(job->shifts->in[0]);
    return job->shifts->kernel(&p, job);
}

DLQ_SMALL dlq_status dlq_dequantize_flat_shifted(const void *params, const dlq_job *job)
{
    dlq_flat_params p = *(const dlq_flat_params *)params;
    p.scale *= dlq_power_of_two(job->shifts->in[0]);
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_gather_shifted(const void *params, const dlq_job *job)
{
    dlq_gather_q16_params p = *(const dlq_gather_q16_params *)params;
    if (p.fill != INT16_MIN) p.fill = (int16_t)dlq_rescale(p.fill, job->shifts->out); /* no mask */
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_concat_shifted(const void *params, const dlq_job *job)
{
    dlq_concat_q16_params p = *(const dlq_concat_q16_params *)params;
    for (int32_t i = 0; i < p.input_count; i++)
        p.shifts[i] = dlq_min(p.shifts[i] + job->shifts->out - job->shifts->in[i], 30);
    return job->shifts->kernel(&p, job);
}

DLQ_SMALL dlq_status dlq_sum_shifted(const void *params, const dlq_job *job)
{
    dlq_reduce_q16_params p = *(const dlq_reduce_q16_params *)params;
    p.shift += job->shifts->out - job->shifts->in[0];
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_recurrence_shifted(const void *params, const dlq_job *job)
{
    dlq_recurrence_q16_params p = *(const dlq_recurrence_q16_params *)params;
    p.input_scale <<= job->shifts->in[0];
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_standardize_shifted(const void *params, const dlq_job *job)
{
    dlq_standardize_q16_params p = *(const dlq_standardize_q16_params *)params;
    const uint64_t most = UINT64_C(1) << 60;
    for (int32_t offset = job->shifts->in[0]; offset > 0; offset--) p.epsilon = (p.epsilon + 3) / 4;
    for (int32_t offset = job->shifts->in[0]; offset < 0; offset++)
        p.epsilon = p.epsilon < most / 4 ? 4 * p.epsilon : most;
    return job->shifts->kernel(&p, job);
}

DLQ_SMALL dlq_status dlq_softmax_shifted(const void *params, const dlq_job *job)
{
    dlq_softmax_q16_params p = *(const dlq_softmax_q16_params *)params;
    /* Each doubling of the input's step doubles the power of a distance. */
    for (int32_t offset = job->shifts->in[0]; offset > 0 && !(p.log2_e >> 23); offset--) {
        p.log2_e <<= !p.down, p.down -= p.down > 0;
    }
    if (p.down < 11)
        p.cutoff =
            dlq_min((int32_t)(((UINT32_C(25) << (16 + p.down)) - 1) / p.log2_e + 1), 1 << 16);
    return job->shifts->kernel(&p, job);
}

dlq_status dlq_softmax_lanes_shifted(const void *params, const dlq_job *job)
{
    dlq_softmax_lanes_q16_params p = *(const dlq_softmax_lanes_q16_params *)params;
    p.exponent += job->shifts->in[0];
    return job->shifts->kernel(&p, job);
}
