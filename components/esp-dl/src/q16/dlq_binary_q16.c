/* Sums and products of two tensors. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Computes `count` neighbouring outputs, and returns the ends of int16 that they reach. */
typedef int run_loop(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                     int16_t *out, int32_t count);

enum { BOTH_ENDS = DLQ_WATCH_LOW | DLQ_WATCH_HIGH };

typedef enum { PLAIN_SUM, SCALED_SUM, PRODUCT } form;

/* Two at a time, so that each fills the other's stalls. Below a clamp there is no end to watch. */
DLQ_INLINE int run_pairs(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                         int16_t *out, int32_t count, form computed, int has_clamp)
{
    int32_t shift = p->shift, half = dlq_half(shift);
    int32_t low = has_clamp ? p->low : INT16_MIN, high = p->high, lowest = 0, highest = 0;
    int32_t a_scale = (int32_t)p->a_scale, b_scale = (int32_t)p->b_scale;
    for (int32_t pairs = count / 2; pairs > 0; pairs--, a += 2, b += 2, out += 2) {
        int32_t even = a[0], odd = a[1], even_b = b[0], odd_b = b[1];
        if (computed == PLAIN_SUM) {
            even += even_b, odd += odd_b;
        } else if (computed == SCALED_SUM) {
            even = (even * a_scale + half + even_b * b_scale) >> shift;
            odd = (odd * a_scale + half + odd_b * b_scale) >> shift;
        } else {
            even = (even * even_b + half) >> shift, odd = (odd * odd_b + half) >> shift;
        }
        even = dlq_min(dlq_max(even, low), high), odd = dlq_min(dlq_max(odd, low), high);
        out[0] = (int16_t)even, out[1] = (int16_t)odd;
        highest = dlq_max(dlq_max(highest, even), odd);
        if (!has_clamp) lowest = dlq_min(dlq_min(lowest, even), odd);
    }
    return dlq_reached((dlq_extremes){lowest, highest}, BOTH_ENDS);
}

DLQ_INLINE int run_narrow(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                          int16_t *out, int32_t count, form computed)
{
    int32_t a_step = p->a.c, b_step = p->b.c, done = a_step && b_step ? count & ~1 : 0;
    int reached = p->low > INT16_MIN ? run_pairs(p, a, b, out, done, computed, 1)
                                     : run_pairs(p, a, b, out, done, computed, 0);
    if (done == count) return reached;

    dlq_extremes seen = {0, 0};
    int32_t shift = p->shift, half = dlq_half(shift), low = p->low, high = p->high;
    int32_t a_scale = (int32_t)p->a_scale, b_scale = (int32_t)p->b_scale;
    for (int32_t i = done; i < count; i++) {
        int32_t first = a[i * a_step], second = b[i * b_step];
        int32_t exact = computed == PRODUCT ? first * second : first * a_scale + second * b_scale;
        out[i] = dlq_clamp_watching((exact + half) >> shift, low, high, &seen);
    }
    return reached | dlq_reached(seen, BOTH_ENDS);
}

static int DLQ_HOT(dlq_add_plain_run)(const dlq_binary_q16_params *p, const int16_t *a,
                                      const int16_t *b, int16_t *out, int32_t count)
{
    return run_narrow(p, a, b, out, count, PLAIN_SUM);
}

static int DLQ_HOT(dlq_add_run)(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                                int16_t *out, int32_t count)
{
    return run_narrow(p, a, b, out, count, SCALED_SUM);
}

static int DLQ_HOT(dlq_multiply_run)(const dlq_binary_q16_params *p, const int16_t *a,
                                     const int16_t *b, int16_t *out, int32_t count)
{
    return run_narrow(p, a, b, out, count, PRODUCT);
}

static inline int run_wide(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                           int16_t *out, int32_t count, form computed)
{
    dlq_extremes seen = {0, 0};
    for (int32_t i = 0; i < count; i++) {
        int32_t first = a[i * p->a.c], second = b[i * p->b.c];
        int64_t exact = computed == PRODUCT ? first * second * p->a_scale
                                            : first * p->a_scale + second * p->b_scale;
        out[i] = dlq_clamp_wide(dlq_round_shift_wide(exact, p->shift), p->low, p->high);
        dlq_see(&seen, out[i]);
    }
    return dlq_reached(seen, BOTH_ENDS);
}

static int add_wide_run(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                        int16_t *out, int32_t count)
{
    return run_wide(p, a, b, out, count, SCALED_SUM);
}

static int multiply_wide_run(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                             int16_t *out, int32_t count)
{
    return run_wide(p, a, b, out, count, PRODUCT);
}

#ifdef DLQ_HAVE_PIE
/* Completes `pairs` for `pixels` runs of `count`, if the vector unit can take them. */
static inline int suits_vectors(dlq_pairs *pairs, const dlq_binary_q16_params *p, int32_t pixels,
                                int32_t count)
{
    uintptr_t all = (uintptr_t)pairs->a | (uintptr_t)pairs->b | (uintptr_t)pairs->output |
                    (uintptr_t)(2 * count);
    if (all % 16 || !p->a.c || !p->b.c || p->shift >= 30) return 0;
    if (pixels > 1 && (count != p->channels || !(p->a.x || p->b.x))) return 0;
    pairs->a_scale = (int32_t)p->a_scale, pairs->b_scale = (int32_t)p->b_scale,
    pairs->b_step = p->b.x;
    if (pixels > 1 && !p->a.x) { /* only the second may repeat */
        const int16_t *repeated = pairs->a;
        pairs->a = pairs->b, pairs->b = repeated, pairs->b_step = 0;
        pairs->a_scale = (int32_t)p->b_scale, pairs->b_scale = (int32_t)p->a_scale;
    }
    pairs->vector_count = count / DLQ_LANES, pairs->run_count = pixels;
    pairs->shift = p->shift, pairs->low = p->low, pairs->high = p->high, pairs->watch = BOTH_ENDS;
    return 1;
}
#endif

static dlq_status DLQ_HOT(dlq_broadcast)(const dlq_binary_q16_params *p, const dlq_job *job,
                                         run_loop *run, int (*on_vectors)(const dlq_pairs *))
{
    int32_t x = job->x.begin, pixels = job->x.end - x, c = job->c.begin, count = job->c.end - c;
    int reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *a =
            (const int16_t *)dlq_row(&job->in[0], y * p->a.y) + x * p->a.x + c * p->a.c;
        const int16_t *b =
            (const int16_t *)dlq_row(&job->in[1], y * p->b.y) + x * p->b.x + c * p->b.c;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * p->channels + c;
#ifdef DLQ_HAVE_PIE
        dlq_pairs pairs;
        pairs.a = a, pairs.b = b, pairs.output = out;
        if (on_vectors && suits_vectors(&pairs, p, pixels, count)) {
            reached |= on_vectors(&pairs);
            continue;
        }
#endif
        for (int32_t i = 0; i < pixels; i++)
            reached |= run(p, a + i * p->a.x, b + i * p->b.x, out + i * p->channels, count);
    }
    (void)on_vectors;
    return dlq_status_of(reached & job->watch);
}

dlq_status DLQ_HOT(dlq_add_plain_q16)(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, dlq_add_plain_run, DLQ_PIE_OR(dlq_add_pie, NULL));
}

dlq_status DLQ_HOT(dlq_add_q16)(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, dlq_add_run, DLQ_PIE_OR(dlq_add_pie, NULL));
}

dlq_status DLQ_HOT(dlq_multiply_q16)(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, dlq_multiply_run, DLQ_PIE_OR(dlq_multiply_pie, NULL));
}

dlq_status dlq_add_wide_q16(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, add_wide_run, NULL);
}

dlq_status dlq_multiply_wide_q16(const void *params, const dlq_job *job)
{
    return dlq_broadcast(params, job, multiply_wide_run, NULL);
}
