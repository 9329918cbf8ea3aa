/* Each slot of a ring keeps the least offset at which its values fit, so a state calms down. */
#include "dlq_rescale.h"
#include "dlq_stream.h"

dlq_status dlq_keep_shifted(const void *params, const dlq_job *job)
{
    const dlq_keep_params *keep = params;
    dlq_ring *ring = (dlq_ring *)(void *)job->out.data;
    const int16_t *in = (const int16_t *)dlq_row(&job->in[0], 0) + keep->start;
    int16_t *slot = (int16_t *)(ring + 1) + ring->newest * keep->width;
    dlq_extremes seen = {0, 0};
    for (int32_t i = 0; i < keep->width; i++) dlq_see(&seen, in[i]);
    int32_t offset = job->shifts->in[0], gain = 1;
    for (; offset > 0 && seen.lowest * gain >= -16384 && seen.highest * gain < 16384; offset--)
        gain *= 2;
    for (int32_t i = 0; i < keep->width; i++) slot[i] = (int16_t)(in[i] * gain);
    *dlq_slot_offset(ring, ring->newest) = (int8_t)offset;
    return DLQ_OK;
}

dlq_status dlq_recall_shifted(const void *params, const dlq_job *job)
{
    const dlq_recall_params *p = params;
    const dlq_ring *ring = dlq_row(&job->in[0], 0);
    int16_t *out = dlq_row(&job->out, 0);
    for (int32_t n = 0; n < p->count; n++) {
        const int32_t slot = (ring->newest - p->oldest + n * p->step + p->slots) % p->slots;
        const int16_t *from = (const int16_t *)(ring + 1) + slot * p->width + p->start;
        const int32_t shift = job->shifts->out - *dlq_slot_offset(ring, slot);
        for (int32_t i = 0; i < p->length; i++) *out++ = (int16_t)dlq_round_shift(from[i], shift);
    }
    return DLQ_OK;
}

int32_t dlq_measure_ring(const void *params, const dlq_rows *input)
{
    const dlq_ring *ring = dlq_row(input, 0);
    int32_t offset = 0;
    for (int32_t slot = 0; slot < ((const dlq_recall_params *)params)->slots; slot++)
        offset = dlq_max(offset, *dlq_slot_offset(ring, slot));
    return offset;
}
