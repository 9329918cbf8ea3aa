/* Sums and products of two tensors. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

enum { BOTH_ENDS = DLQ_WATCH_LOW | DLQ_WATCH_HIGH };

/* Computes `count` neighbouring outputs, of any steps and alignment. */
typedef void any_loop(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                      int16_t *out, int32_t count, dlq_extremes *seen);

typedef struct {
    any_loop *any;
    dlq_pairs_loop *clamp, *open;
    int (*on_vectors)(const dlq_pairs *);
} loops;

DLQ_INLINE void run_narrow(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                           int16_t *out, int32_t count, dlq_extremes *so_far, int is_product)
{
    dlq_extremes seen = *so_far;
    int32_t shift = p->shift, half = dlq_half(shift), low = p->low, high = p->high;
    int32_t a_scale = (int32_t)p->a_scale, b_scale = (int32_t)p->b_scale;
    for (int32_t a_step = p->a.c, b_step = p->b.c; count > 0; count--, a += a_step, b += b_step) {
        int32_t exact = is_product ? *a * *b : *a * a_scale + *b * b_scale;
        *out++ = dlq_clamp_watching((exact + half) >> shift, low, high, &seen);
    }
    *so_far = seen;
}

static void DLQ_HOT(dlq_add_any)(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                                 int16_t *out, int32_t count, dlq_extremes *seen)
{
    run_narrow(p, a, b, out, count, seen, 0);
}

static void DLQ_HOT(dlq_multiply_any)(const dlq_binary_q16_params *p, const int16_t *a,
                                      const int16_t *b, int16_t *out, int32_t count,
                                      dlq_extremes *seen)
{
    run_narrow(p, a, b, out, count, seen, 1);
}

static inline void run_wide(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                            int16_t *out, int32_t count, dlq_extremes *seen, int is_product)
{
    for (int32_t i = 0; i < count; i++) {
        int32_t first = a[i * p->a.c], second = b[i * p->b.c];
        int64_t exact =
            is_product ? first * second * p->a_scale : first * p->a_scale + second * p->b_scale;
        out[i] = dlq_clamp_wide(dlq_round_shift_wide(exact, p->shift), p->low, p->high);
        dlq_see(seen, out[i]);
    }
}

static void add_wide(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                     int16_t *out, int32_t count, dlq_extremes *seen)
{
    run_wide(p, a, b, out, count, seen, 0);
}

static void multiply_wide(const dlq_binary_q16_params *p, const int16_t *a, const int16_t *b,
                          int16_t *out, int32_t count, dlq_extremes *seen)
{
    run_wide(p, a, b, out, count, seen, 1);
}

/* Runs the whole groups of `pixels` runs of `count`, if a loop can. Returns how many of `count`. */
static inline int32_t run_groups(const dlq_binary_q16_params *p, const loops *ways,
                                 dlq_pairs *pairs, int32_t pixels, int32_t count, int *reached)
{
    if (!ways->clamp || !p->a.c || !p->b.c || count < DLQ_GROUP) return 0;
    if (pixels > 1 && (count != p->channels || count % DLQ_GROUP || !(p->a.x || p->b.x))) return 0;
    pairs->a_scale = (int32_t)p->a_scale, pairs->b_scale = (int32_t)p->b_scale;
    pairs->b_step = p->b.x, pairs->run_count = pixels;
    if (pixels > 1 && !p->a.x) { /* only the second may repeat */
        const int16_t *repeated = pairs->a;
        pairs->a = pairs->b, pairs->b = repeated, pairs->b_step = 0;
        pairs->a_scale = (int32_t)p->b_scale, pairs->b_scale = (int32_t)p->a_scale;
    }
    pairs->shift = p->shift, pairs->low = p->low, pairs->high = p->high;
#ifdef DLQ_HAVE_PIE
    uintptr_t all = (uintptr_t)pairs->a | (uintptr_t)pairs->b | (uintptr_t)pairs->output;
    if ((all | (uintptr_t)(2 * count)) % 16 == 0 && p->shift < 30) {
        pairs->group_count = count / DLQ_LANES, pairs->watch = BOTH_ENDS;
        *reached |= ways->on_vectors(pairs);
        return count;
    }
#endif
    if (p->low == INT16_MIN && p->high < INT16_MAX) return 0;
    pairs->group_count = count / DLQ_GROUP;
    *reached |= dlq_reached((p->low > INT16_MIN ? ways->clamp : ways->open)(pairs), BOTH_ENDS);
    return count & -DLQ_GROUP;
}

static dlq_status DLQ_HOT(dlq_broadcast)(const dlq_binary_q16_params *p, const dlq_job *job,
                                         const loops *ways)
{
    int32_t x = job->x.begin, pixels = job->x.end - x, c = job->c.begin, count = job->c.end - c;
    dlq_extremes seen = {0, 0};
    int reached = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *a =
            (const int16_t *)dlq_row(&job->in[0], y * p->a.y) + x * p->a.x + c * p->a.c;
        const int16_t *b =
            (const int16_t *)dlq_row(&job->in[1], y * p->b.y) + x * p->b.x + c * p->b.c;
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * p->channels + c;
        dlq_pairs pairs;
        pairs.a = a, pairs.b = b, pairs.output = out;
        int32_t done = run_groups(p, ways, &pairs, pixels, count, &reached);
        for (int32_t i = 0; done < count && i < pixels; i++)
            ways->any(p, a + i * p->a.x + done, b + i * p->b.x + done, out + i * p->channels + done,
                      count - done, &seen);
    }
    return dlq_status_of((reached | dlq_reached(seen, BOTH_ENDS)) & job->watch);
}

#define LOOPS(any, name, on_vectors)                                                               \
    {any, DLQ_MAC16_OR(name##_clamp_xtensa, name##_c), DLQ_MAC16_OR(name##_open_xtensa, name##_c), \
     DLQ_PIE_OR(on_vectors, NULL)}

dlq_status DLQ_HOT(dlq_add_plain_q16)(const void *params, const dlq_job *job)
{
    static const loops ways = LOOPS(dlq_add_any, dlq_add_plain, dlq_add_pie);
    return dlq_broadcast(params, job, &ways);
}

dlq_status DLQ_HOT(dlq_add_q16)(const void *params, const dlq_job *job)
{
    static const loops ways = LOOPS(dlq_add_any, dlq_add, dlq_add_pie);
    return dlq_broadcast(params, job, &ways);
}

dlq_status DLQ_HOT(dlq_multiply_q16)(const void *params, const dlq_job *job)
{
    static const loops ways = LOOPS(dlq_multiply_any, dlq_multiply, dlq_multiply_pie);
    return dlq_broadcast(params, job, &ways);
}

dlq_status dlq_add_any_q16(const void *params, const dlq_job *job)
{
    static const loops ways = {dlq_add_any, NULL, NULL, NULL};
    return dlq_broadcast(params, job, &ways);
}

dlq_status dlq_add_wide_q16(const void *params, const dlq_job *job)
{
    static const loops ways = {add_wide, NULL, NULL, NULL};
    return dlq_broadcast(params, job, &ways);
}

dlq_status dlq_multiply_wide_q16(const void *params, const dlq_job *job)
{
    static const loops ways = {multiply_wide, NULL, NULL, NULL};
    return dlq_broadcast(params, job, &ways);
}
