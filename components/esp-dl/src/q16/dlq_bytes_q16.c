/* Layers whose weights are stored in 8 bits. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

void DLQ_HOT_ON_SCALARS(dlq_widen_filters)(const dlq_conv_bytes_q16_params *layer,
                                           const dlq_job *job)
{
    int32_t length = layer->conv.length;
    int16_t *to = (int16_t *)job->scratch + layer->conv.widened_at;
    const uint8_t *bytes = DLQ_TABLE(uint8_t, job, layer->bytes) + job->c.begin * length;
    const int16_t *scales = DLQ_TABLE(int16_t, job, layer->scales) + 2 * job->c.begin;
    for (int32_t left = job->c.end - job->c.begin; left > 0; left--, scales += 2) {
        int32_t multiplier = scales[0], offset = scales[1] * multiplier;
        for (int32_t quads = length / 4; quads > 0; quads--, bytes += 4, to += 4) {
            int32_t a = bytes[0], b = bytes[1], d = bytes[2], e = bytes[3];
            a *= multiplier, b *= multiplier, d *= multiplier, e *= multiplier;
            to[0] = (int16_t)((a - offset) >> 7), to[1] = (int16_t)((b - offset) >> 7);
            to[2] = (int16_t)((d - offset) >> 7), to[3] = (int16_t)((e - offset) >> 7);
        }
    }
}

void DLQ_HOT_ON_VECTORS(dlq_widen_blocks)(const dlq_conv_bytes_q16_params *layer,
                                          const dlq_job *job)
{
    enum { SCALES = 2 * DLQ_LANES, TAIL = DLQ_BLOCK_TAIL * DLQ_LANES };
    int32_t length = layer->conv.length;
    int16_t *to = (int16_t *)job->scratch + layer->conv.widened_at;
    for (int32_t c = job->c.begin; c < job->c.end; c += DLQ_LANES, to += TAIL) {
        const int16_t *scales =
            DLQ_TABLE(int16_t, job, layer->scales) + c / DLQ_LANES * (SCALES + TAIL);
        DLQ_PIE_OR(dlq_widen_lanes_pie, dlq_widen_lanes_c)(
            DLQ_TABLE(uint8_t, job, layer->bytes) + c * length, scales, length, to);
        to += DLQ_LANES * length;
        dlq_copy(to, scales + SCALES, TAIL);
    }
}

dlq_status DLQ_HOT(dlq_conv_bytes_q16)(const void *params, const dlq_job *job)
{
    const dlq_conv_bytes_q16_params *layer = params;
    dlq_job part = *job;
    dlq_status status = DLQ_OK;
    for (; part.c.begin < job->c.end; part.c.begin = part.c.end) {
        part.c.end = dlq_min(job->c.end, part.c.begin + layer->widened_channels);
        DLQ_FUNCTION(dlq_widen, job, layer->widen)(layer, &part);
        if (dlq_conv_q16(&layer->conv, &part) != DLQ_OK) status = DLQ_ERROR_SATURATED;
    }
    return status;
}

/* (((sum * multiplier) >> 7) + bias) >> shift, without a 64-bit product. */
static inline int32_t finish(int32_t sum, const dlq_byte_channel *stage)
{
    /* Its bits from the ninth on are summed apart from the lower ones. */
    int32_t lower = ((sum & 0xffff) * stage->multiplier >> 7) + (stage->bias & 511);
    int32_t upper = (sum >> 16) * stage->multiplier + (stage->bias >> 9) + (lower >> 9);
    if (DLQ_LIKELY(stage->shift >= 9)) return upper >> (stage->shift - 9);
    return upper * (512 >> stage->shift) + ((lower & 511) >> stage->shift);
}

#define BYTE_DOTS DLQ_MAC16_OR(dlq_byte_dots_mac16, dlq_byte_dots_c)

/* Takes each sum in pieces that fit 32 bits. */
static DLQ_COLD int run_long_sums(const dlq_dense_bytes_q16_params *layer, const dlq_job *job,
                                  const int16_t *in, int16_t *out)
{
    enum { PIECE = 504 };
    int64_t total = 0;
    for (int32_t i = 0; i < layer->window.channels; i++) total += in[i];
    dlq_extremes seen = {0, 0};
    for (int32_t c = job->c.begin; c < job->c.end; c++) {
        const dlq_byte_channel *stage = DLQ_TABLE(dlq_byte_channel, job, layer->channels) + c;
        int64_t sum = -total * stage->zero;
        for (int32_t at = 0; at < layer->length; at += PIECE) {
            uint32_t piece;
            BYTE_DOTS(in + at, DLQ_TABLE(int8_t, job, layer->bytes) + c * layer->length + at,
                      dlq_min(PIECE, layer->length - at), 1, &piece);
            sum += (int32_t)piece;
        }
        int32_t value = (int32_t)(((sum * stage->multiplier >> 7) + stage->bias) >> stage->shift);
        out[c] = dlq_clamp_watching(value, layer->low, layer->high, &seen);
    }
    return dlq_reached(seen, job->watch);
}

static int DLQ_HOT_ON_SCALARS(dlq_dense_bytes_pixel)(const dlq_dense_bytes_q16_params *layer,
                                                     const dlq_job *job, const int16_t *in,
                                                     int16_t *out)
{
    enum { BATCH = 32 };
    int16_t *padded = job->scratch;
    uint32_t total = 0, sums[BATCH];
    DLQ_UNROLL
    for (int32_t i = 0; i < layer->window.channels; i++) total += (uint32_t)(padded[i] = in[i]);
    if (DLQ_UNLIKELY(layer->has_long_sums)) return run_long_sums(layer, job, padded, out);

    dlq_extremes seen = {0, 0};
    const int32_t low = layer->low, high = layer->high;
    for (int32_t first = job->c.begin; first < job->c.end; first += BATCH) {
        int32_t count = dlq_min(BATCH, job->c.end - first);
        BYTE_DOTS(padded, DLQ_TABLE(int8_t, job, layer->bytes) + first * layer->length,
                  layer->length, count, sums);
        const dlq_byte_channel *stage = DLQ_TABLE(dlq_byte_channel, job, layer->channels) + first;
        for (int32_t i = 0; i < count; i++, stage++) {
            int32_t sum = (int32_t)(sums[i] - total * (uint32_t)stage->zero);
            out[first + i] = dlq_clamp_watching(finish(sum, stage), low, high, &seen);
        }
    }
    return dlq_reached(seen, job->watch);
}

dlq_status DLQ_HOT_ON_SCALARS(dlq_dense_bytes_q16)(const void *params, const dlq_job *job)
{
    const dlq_dense_bytes_q16_params *layer = params;
    int has_reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *in = dlq_row(&job->in[0], y);
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++)
            has_reached |= dlq_dense_bytes_pixel(layer, job, in + x * layer->window.channels,
                                                 out + x * layer->window.out_channels);
    }
    return dlq_status_of(has_reached);
}
