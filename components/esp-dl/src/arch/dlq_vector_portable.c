/* The loops over blocks in C, so that a model for a vector unit runs anywhere. */
#include "dlq_portable.h"

typedef struct {
    int64_t lanes[DLQ_LANES];
} accumulators;

static inline accumulators biases_of(const int16_t *tail)
{
    accumulators sums;
    for (int c = 0; c < DLQ_LANES; c++) sums.lanes[c] = tail[c] - 32768 * tail[DLQ_LANES + c];
    return sums;
}

static inline void finish(const accumulators *sums, const int16_t *tail, int32_t low, int32_t high,
                          int16_t *out, dlq_extremes *seen)
{
    for (int c = 0; c < DLQ_LANES; c++)
        out[c] = dlq_clamp_watching((int32_t)(sums->lanes[c] >> tail[2 * DLQ_LANES + c]), low, high,
                                    seen);
}

static inline int run_blocks(const dlq_dots *d, int32_t run_count, int32_t run_length,
                             int has_shortcut)
{
    dlq_extremes seen = {0, 0};
    for (int32_t first = 0; first < d->channel_count; first += DLQ_LANES) {
        const int16_t *block = d->weights + first * (d->length + DLQ_BLOCK_TAIL);
        const int16_t *tail = block + DLQ_LANES * d->length;
        for (int32_t p = 0; p < d->pixel_count; p++) {
            accumulators sums = biases_of(tail);
            for (int32_t c = first; has_shortcut && c < first + DLQ_LANES; c++)
                sums.lanes[c - first] +=
                    d->shortcut[p * d->shortcut_step + c] * d->extra_weights[c];
            for (int32_t run = 0, term = 0; run < run_count; run++) {
                const int16_t *x = d->input + p * d->input_step + run * d->plane_step;
                for (int32_t i = 0; i < run_length; i++, term++) {
                    const int16_t *w = (term < 2 ? tail : block) + (term - 2) * DLQ_LANES;
                    for (int c = 0; c < DLQ_LANES; c++) sums.lanes[c] += x[i] * w[c];
                }
            }
            finish(&sums, tail, d->low, d->high, d->output + p * d->output_step + first, &seen);
        }
    }
    return dlq_reached(seen, d->watch);
}

int dlq_blocks_c(const dlq_dots *dots) { return run_blocks(dots, 1, dots->length, 0); }

int dlq_blocks_shortcut_c(const dlq_dots *dots) { return run_blocks(dots, 1, dots->length, 1); }

int dlq_blocks_in_rows_c(const dlq_dots *dots)
{
    return run_blocks(dots, dots->length / dots->run_length, dots->run_length, 0);
}

DLQ_INLINE int run_windows(const dlq_windows *run, int mixes)
{
    dlq_extremes seen = {0, 0};
    for (int32_t first = 0; first < DLQ_LANES * run->group_count; first += DLQ_LANES) {
        const int16_t *block = run->blocks + first * (run->tap_count + DLQ_BLOCK_TAIL);
        const int16_t *tail = block + DLQ_LANES * run->tap_count;
        for (int32_t p = 0; p < run->pixel_count; p++) {
            accumulators sums = biases_of(tail);
            for (int32_t ky = 0; ky < run->row_count; ky++) {
                const int16_t *x = run->rows[ky] + run->offset + p * run->pixel_step;
                const int16_t *w = block + DLQ_LANES * (run->first_tap + ky * run->kernel_x);
                for (int32_t kx = 0; kx < run->column_count; kx++, w += DLQ_LANES)
                    for (int c = 0; c < DLQ_LANES; c++)
                        sums.lanes[c] += x[mixes ? kx : kx * run->column_step + first + c] * w[c];
            }
            finish(&sums, tail, run->low, run->high, run->output + p * run->output_step + first,
                   &seen);
        }
    }
    return dlq_reached(seen, run->watch);
}

int dlq_windows_c(const dlq_windows *run) { return run_windows(run, 0); }

int dlq_patches_c(const dlq_windows *run) { return run_windows(run, 1); }

int dlq_lines_c(const dlq_lines *run)
{
    dlq_extremes seen = {0, 0};
    for (int32_t first = 0; first < DLQ_LANES * run->group_count; first += DLQ_LANES) {
        const int16_t *block = run->blocks + first * (2 + DLQ_BLOCK_TAIL),
                      *tail = block + 2 * DLQ_LANES;
        for (int32_t p = 0; p < run->pixel_count; p++) {
            const int16_t *x = run->input + p * run->step + first;
            accumulators sums = biases_of(tail);
            for (int c = 0; c < DLQ_LANES; c++)
                sums.lanes[c] += x[c] * block[DLQ_LANES * (x[c] < 0) + c];
            finish(&sums, tail, run->low, run->high, run->output + p * run->step + first, &seen);
        }
    }
    return dlq_reached(seen, run->watch);
}

void dlq_widen_lanes_c(const uint8_t *bytes, const int16_t *scales, int32_t count, int16_t *to)
{
    for (int32_t i = 0; i < count; i++, bytes += DLQ_LANES, to += DLQ_LANES)
        for (int c = 0; c < DLQ_LANES; c++)
            to[c] = (int16_t)((bytes[c] - scales[DLQ_LANES + c]) * scales[c] >> 7);
}
