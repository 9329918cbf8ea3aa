#include "dlq_fixed.h"
#include "dlq_q16.h"

static inline int32_t blend(int32_t first, int32_t second, int32_t weight)
{
    return first + dlq_round_shift((second - first) * weight, 14);
}

dlq_status DLQ_APART(dlq_interpolate_q16)(const void *params, const dlq_job *job)
{
    const dlq_interpolate_q16_params *resize = params;
    int32_t channels = resize->channels;
#ifdef DLQ_HAVE_PIE
    enum { WHOLE = 1 << 14 };
    int16_t weights[2 * DLQ_LANES] DLQ_VECTOR_ALIGNED;
    for (int i = 0; i < 2 * DLQ_LANES; i++) weights[i] = WHOLE / 2;
#endif
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const dlq_blend_q16 row = DLQ_TABLE(dlq_blend_q16, job, resize->rows)[y];
        const int16_t *top = dlq_row(&job->in[0], row.first);
        const int16_t *bottom = dlq_row(&job->in[0], row.second);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const dlq_blend_q16 column = DLQ_TABLE(dlq_blend_q16, job, resize->columns)[x];
            int32_t left = column.first * channels, right = column.second * channels;
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * channels;
#ifdef DLQ_HAVE_PIE
            if (((uintptr_t)top | (uintptr_t)out | (uintptr_t)(2 * channels)) % 16 == 0) {
                const int16_t *const corners[] = {top + left, top + right, bottom + left,
                                                  bottom + right};
                weights[0] = (int16_t)(WHOLE - column.weight), weights[1] = (int16_t)column.weight;
                weights[2] = (int16_t)(WHOLE - row.weight), weights[3] = (int16_t)row.weight;
                dlq_blend_pie(corners, out, channels / DLQ_LANES, weights);
                continue;
            }
#endif
            for (int32_t c = 0; c < channels; c++)
                out[c] = (int16_t)blend(blend(top[left + c], top[right + c], column.weight),
                                        blend(bottom[left + c], bottom[right + c], column.weight),
                                        row.weight);
        }
    }
    return DLQ_OK;
}
