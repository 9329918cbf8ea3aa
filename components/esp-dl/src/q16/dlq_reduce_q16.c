#include "dlq_fixed.h"
#include "dlq_q16.h"

enum { LONGEST_32_BIT_SUM = 1 << 16 };

static DLQ_COLD DLQ_SMALL int16_t scaled(const dlq_reduce_q16_params *reduce, int64_t total)
{
    return dlq_clamp(dlq_rescale(total * reduce->multiplier, reduce->shift), INT16_MIN, INT16_MAX);
}

/* The same without a 64-bit product, which costs more than a short sum. The multiplier has up to 20
 * bits, so the total is taken 11 bits at a time. */
static inline int16_t scaled_in_parts(const dlq_reduce_q16_params *reduce, int32_t total)
{
    enum { BITS = 11, MASK = (1 << BITS) - 1, FAR = 1 << 18 };
    int32_t shift = reduce->shift;
    if (DLQ_UNLIKELY(shift <= BITS || shift > 50)) return scaled(reduce, total);
    uint32_t multiplier = (uint32_t)reduce->multiplier, low = (total & MASK) * multiplier;
    uint32_t middle = (total >> BITS & MASK) * multiplier + (low >> BITS);
    int32_t top = (total >> 2 * BITS) * reduce->multiplier + (int32_t)(middle >> BITS);
    if (shift > 2 * BITS)
        return dlq_clamp(dlq_round_shift(top, shift - 2 * BITS), INT16_MIN, INT16_MAX);
    top = dlq_min(dlq_max(top, -FAR), FAR) * (1 << BITS) + (int32_t)(middle & MASK);
    return dlq_clamp(dlq_round_shift(top, shift - BITS), INT16_MIN, INT16_MAX);
}

static inline int32_t sum_run(const int16_t *in, int32_t count, int32_t step)
{
    int32_t sum = 0;
#ifndef DLQ_HAVE_PIE /* where channels are padded to whole vectors */
    DLQ_UNROLL
#endif
    for (int32_t i = 0; i < count; i++) sum += in[i * step];
    return sum;
}

static inline int64_t sum_one(const dlq_reduce_q16_params *reduce, const int16_t *in)
{
    int64_t total = 0;
    for (int32_t first = 0; first < reduce->count; first += LONGEST_32_BIT_SUM)
        total += sum_run(in + first * reduce->channels,
                         dlq_min(reduce->count - first, LONGEST_32_BIT_SUM), reduce->channels);
    return total;
}

/* Sums eight neighbouring channels, of at most LONGEST_32_BIT_SUM values. */
static void DLQ_APART(dlq_sum_eight)(const int16_t *in, int32_t count, int32_t step, int32_t *sums)
{
#ifdef DLQ_HAVE_PIE
    if (((uintptr_t)in | (uintptr_t)(2 * step)) % 16 == 0) {
        dlq_lane_sums own;
        dlq_sum_lanes_pie(in, count, step, &own);
        for (int c = 0; c < DLQ_LANES; c++) sums[c] = (int32_t)dlq_lane_sum(&own, c);
        return;
    }
#endif
    DLQ_MAC16_OR(dlq_sums_xtensa, dlq_sums_c)(in, count, step, sums);
}

static inline void sum_pixel(const dlq_reduce_q16_params *reduce, const int16_t *in,
                             dlq_range channels, int16_t *out)
{
    int32_t sums[DLQ_LANES];
    for (int32_t c = channels.begin, count; c < channels.end; c += count) {
        count =
            reduce->count <= LONGEST_32_BIT_SUM && c + DLQ_LANES <= channels.end ? DLQ_LANES : 1;
        if (count > 1) {
            dlq_sum_eight(in + c, reduce->count, reduce->channels, sums);
        } else {
            int64_t total = sum_one(reduce, in + c);
            sums[0] = (int32_t)total;
            if (DLQ_UNLIKELY(total != sums[0])) {
                out[c] = scaled(reduce, total);
                continue;
            }
        }
        for (int32_t i = 0; i < count; i++) out[c + i] = scaled_in_parts(reduce, sums[i]);
    }
}

DLQ_INLINE void find_maxima(const dlq_reduce_q16_params *reduce, const int16_t *in, int16_t *out,
                            int width)
{
    int32_t best[4] = {INT16_MIN, INT16_MIN, INT16_MIN, INT16_MIN}, step = reduce->channels;
    for (int32_t left = reduce->count; left > 0; left--, in += step) {
        DLQ_UNROLL
        for (int c = 0; c < width; c++) best[c] = dlq_max(best[c], in[c]);
    }
    DLQ_UNROLL
    for (int c = 0; c < width; c++) out[c] = (int16_t)best[c];
}

static void max_pixel(const dlq_reduce_q16_params *reduce, const int16_t *in, dlq_range channels,
                      int16_t *out)
{
    int32_t c = channels.begin;
    for (; c + 4 <= channels.end; c += 4) find_maxima(reduce, in + c, out + c, 4);
    for (; c < channels.end; c++) find_maxima(reduce, in + c, out + c, 1);
}

static inline int16_t place_of_maximum(const dlq_reduce_q16_params *reduce, const int16_t *in)
{
    int32_t best = in[0], at = 0, wins_ties = reduce->kind == DLQ_ARGMAX_LAST;
    for (int32_t i = 1; i < reduce->count; i++)
        if (in[i * reduce->channels] + wins_ties > best) best = in[i * reduce->channels], at = i;
    return (int16_t)at;
}

/* Returns whether the vector unit could take the whole of a pixel. */
DLQ_INLINE int on_vectors(const dlq_reduce_q16_params *reduce, const int16_t *in,
                          dlq_range channels, int16_t *out, int is_sum)
{
#ifdef DLQ_HAVE_PIE
    in += channels.begin, out += channels.begin;
    int32_t count = channels.end - channels.begin, shift = reduce->shift;
    if (((uintptr_t)in | (uintptr_t)out | (uintptr_t)(2 * (reduce->channels | count))) % 16)
        return 0;
    dlq_reduction run = {in, out, count / DLQ_LANES, reduce->count, reduce->channels, shift, {0}};
    if (!is_sum && reduce->kind == DLQ_MAX) return dlq_highest_pie(&run), 1;
    if (!is_sum || (uint32_t)shift >= 30) return 0;
    run.factors[0] = (int16_t)reduce->multiplier;
    run.factors[1] = (int16_t)(1 << shift / 2),
    run.factors[2] = (int16_t)dlq_half(shift - shift / 2);
    return dlq_scaled_sums_pie(&run), 1;
#else
    (void)reduce, (void)in, (void)channels, (void)out, (void)is_sum;
    return 0;
#endif
}

static DLQ_COLD DLQ_SMALL void sum_slowly(const dlq_reduce_q16_params *reduce, const int16_t *in,
                                          dlq_range channels, int16_t *out)
{
    for (int32_t c = channels.begin; c < channels.end; c++)
        out[c] = scaled(reduce, sum_run(in + c, reduce->count, reduce->channels));
}

DLQ_INLINE dlq_status reduce_pixels(const void *params, const dlq_job *job, int is_sum,
                                    int in_lanes)
{
    const dlq_reduce_q16_params reduce = *(const dlq_reduce_q16_params *)params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const int16_t *in =
                (const int16_t *)dlq_row(&job->in[0], y) + x * reduce.count * reduce.channels;
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * reduce.channels;
            if (in_lanes && on_vectors(&reduce, in, job->c, out, is_sum)) continue;
            if (is_sum && in_lanes)
                sum_slowly(params, in, job->c, out);
            else if (is_sum)
                sum_pixel(&reduce, in, job->c, out);
            else if (reduce.kind == DLQ_MAX)
                max_pixel(&reduce, in, job->c, out);
            else
                for (int32_t c = job->c.begin; c < job->c.end; c++)
                    out[c] = place_of_maximum(&reduce, in + c);
        }
    }
    return DLQ_OK;
}

dlq_status dlq_sum_q16(const void *params, const dlq_job *job)
{
    return reduce_pixels(params, job, 1, 0);
}

DLQ_SMALL dlq_status dlq_sum_lanes_q16(const void *params, const dlq_job *job)
{
    return reduce_pixels(params, job, 1, 1);
}

dlq_status dlq_maximum_q16(const void *params, const dlq_job *job)
{
    return reduce_pixels(params, job, 0, 1);
}
