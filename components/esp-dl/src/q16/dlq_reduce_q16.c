#include "dlq_fixed.h"
#include "dlq_q16.h"

static inline int16_t scaled_sum(const dlq_reduce_q16_params *reduce, const int16_t *in)
{
    enum { LONGEST_32_BIT_SUM = 1 << 16 };
    int64_t total = 0;
    for (int32_t first = 0; first < reduce->count; first += LONGEST_32_BIT_SUM) {
        int32_t sum = 0, end = dlq_min(reduce->count, first + LONGEST_32_BIT_SUM);
        for (int32_t i = first; i < end; i++) sum += in[i * reduce->channels];
        total += sum;
    }
    return dlq_clamp_wide(dlq_round_shift_wide(total * reduce->multiplier, reduce->shift),
                          INT16_MIN, INT16_MAX);
}

static inline int16_t largest(const dlq_reduce_q16_params *reduce, const int16_t *in)
{
    int32_t best = in[0], at = 0, wins_ties = reduce->kind == DLQ_ARGMAX_LAST;
    for (int32_t i = 1; i < reduce->count; i++)
        if (in[i * reduce->channels] + wins_ties > best) best = in[i * reduce->channels], at = i;
    return (int16_t)(reduce->kind == DLQ_MAX ? best : at);
}

dlq_status DLQ_HOT(dlq_reduce_q16)(const void *params, const dlq_job *job)
{
    const dlq_reduce_q16_params reduce = *(const dlq_reduce_q16_params *)params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const int16_t *in =
                (const int16_t *)dlq_row(&job->in[0], y) + x * reduce.count * reduce.channels;
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * reduce.channels;
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[c] =
                    reduce.kind == DLQ_SUM ? scaled_sum(&reduce, in + c) : largest(&reduce, in + c);
        }
    }
    return DLQ_OK;
}
