/* Fixed-point primitives, as in dlq/core/fixed.py. Right shifts are arithmetic. */
#ifndef DLQ_FIXED_H
#define DLQ_FIXED_H

#include <string.h>

#include "dlq_kernel.h"
#include "dlq_vector.h"

/* For a function whose constant arguments pick a form of it. */
#if defined(__GNUC__)
#define DLQ_INLINE static inline __attribute__((always_inline))
#define DLQ_COLD __attribute__((noinline)) /* for a rare path, or one in flash */
#else
#define DLQ_INLINE static inline
#define DLQ_COLD
#endif

/* Four bytes of any array, read or written at once. */
#if defined(__GNUC__)
typedef uint32_t __attribute__((may_alias)) dlq_word;
#else
typedef uint32_t dlq_word;
#endif

/* Unrolling fills the load stalls of an in-order core. A host vectorises instead. */
#if (defined(__XTENSA__) || defined(__riscv)) && defined(__GNUC__) && __GNUC__ >= 8
#define DLQ_UNROLL _Pragma("GCC unroll 4")
#define DLQ_UNROLL_TAPS _Pragma("GCC unroll 9")
#else
#define DLQ_UNROLL
#define DLQ_UNROLL_TAPS
#endif

/* Hides what the compiler knows about a value, where that would lead it to slower code. */
#if defined(__XTENSA__) && defined(__GNUC__)
#define DLQ_OPAQUE(value) __asm__("" : "+r"(value))
/* Stores a structure's fields so far, where starting all loads at once would spill registers. */
#define DLQ_IN_ORDER(structure) __asm__("" : "+m"(structure) : : "memory")
#else
#define DLQ_IN_ORDER(structure) (void)0
#define DLQ_OPAQUE(value) (void)(value)
#endif

static inline int32_t dlq_min(int32_t a, int32_t b) { return a < b ? a : b; }

static inline int32_t dlq_max(int32_t a, int32_t b) { return a > b ? a : b; }

static inline int16_t dlq_clamp(int32_t value, int32_t low, int32_t high)
{
    return (int16_t)dlq_min(dlq_max(value, low), high);
}

static inline int16_t dlq_clamp_wide(int64_t value, int32_t low, int32_t high)
{
    return (int16_t)(value < low ? low : value > high ? high : value);
}

static inline void dlq_see(dlq_extremes *seen, int32_t value)
{
    seen->lowest = dlq_min(seen->lowest, value), seen->highest = dlq_max(seen->highest, value);
}

static inline int16_t dlq_clamp_watching(int32_t value, int32_t low, int32_t high,
                                         dlq_extremes *seen)
{
#ifdef __riscv /* which has no minimum or maximum: most values pass both ends by one branch */
    if (value > low && value < high) return (int16_t)value;
#endif
    value = dlq_min(dlq_max(value, low), high);
    dlq_see(seen, value);
    return (int16_t)value;
}

/* Whether an end of int16 that is watched was reached. */
static inline int dlq_reached(dlq_extremes seen, int32_t watch)
{
    return ((seen.lowest <= INT16_MIN) * DLQ_WATCH_LOW |
            (seen.highest >= INT16_MAX) * DLQ_WATCH_HIGH) &
           watch;
}

static inline dlq_status dlq_status_of(int has_reached)
{
    return has_reached ? DLQ_ERROR_SATURATED : DLQ_OK;
}

/* Adds `count` inputs times a vector of weights each to the sums of eight lanes. */
void dlq_add_lane_sums(const int16_t *input, const int16_t *weights, int32_t count, int64_t *sums);

/* The same for whole, aligned vectors of inputs. */
void dlq_add_aligned_sums(const int16_t *input, const int16_t *weights, int32_t count,
                          int64_t *sums);

/* Runs a loop. Its twin `in_c` clamps what the MAC16 assembly left unclamped. */
static inline int dlq_run_clamped(dlq_dots_loop *loop, dlq_dots_loop *in_c, const dlq_dots *dots)
{
    int has_reached = loop(dots);
#ifdef DLQ_HAVE_MAC16
    if (DLQ_UNLIKELY(has_reached) && dots->channels) return dlq_reclamp_dots(loop, in_c, dots);
#endif
    (void)in_c;
    return has_reached;
}

static inline int dlq_run_dots(dlq_dots_loop *loop, const dlq_dots *dots)
{
    return dlq_run_clamped(loop, dlq_dots_any_c, dots);
}

/* For a kernel whose input is shaped like its output, and whose box spans `count` items of a row:
 * whole rows that lie back to back are one run. */
static inline int32_t dlq_rows_in_a_run(const dlq_job *job, int32_t count)
{
    uint32_t end = (uint32_t)job->y.end;
    int is_one_run = 2 * (uint32_t)count == job->out.row_bytes && end <= job->out.count &&
                     end <= job->in[0].count;
    return is_one_run ? job->y.end - job->y.begin : 1;
}

/* How many rows from this one on lie back to back. */
static inline int32_t dlq_rows_until_wrap(const dlq_rows *rows, int32_t y)
{
    return (int32_t)(rows->count - (uint32_t)y % rows->count);
}

/* From NULL it writes zeros. */
static inline void dlq_copy_runs(int16_t *to, const int16_t *from, const dlq_runs *runs)
{
    dlq_columns columns;
    columns.to = to, columns.rows[0] = from, columns.row_count = 1;
    columns.before = columns.after = 0, columns.inside = runs->count, columns.length = runs->length;
    columns.to_step = runs->to_step, columns.from_step = runs->from_step;
    DLQ_INTERLEAVE(&columns);
}

/* ESP-IDF makes every memcpy a call, and short runs are many. */
static inline void dlq_copy(int16_t *to, const int16_t *from, int32_t count)
{
#if defined(__XTENSA__) || defined(__riscv)
#ifdef DLQ_HAVE_PIE
    if (((uintptr_t)to | (uintptr_t)from | (uintptr_t)(2 * count)) % 16 == 0) {
        dlq_copy_pie(to, from, count / DLQ_LANES);
        return;
    }
#endif
    for (int32_t eights = ((uintptr_t)to | (uintptr_t)from) % 4 ? 0 : count / 8; eights > 0;
         eights--, to += 8, from += 8, count -= 8) {
        const dlq_word *in = (const dlq_word *)from;
        dlq_word a = in[0], b = in[1], c = in[2], d = in[3], *out = (dlq_word *)to;
        out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    for (; count >= 3; count -= 3, to += 3, from += 3) {
        int16_t a = from[0], b = from[1], c = from[2];
        to[0] = a, to[1] = b, to[2] = c;
    }
    if (count > 0) to[0] = from[0];
    if (count > 1) to[1] = from[1];
#else
    memcpy(to, from, sizeof *to * (size_t)count);
#endif
}

static inline int32_t dlq_half(int32_t shift) { return (INT32_C(1) << shift) >> 1; }

/* Divides by 2^shift, with ties upwards. The shift is 0..30, and the sum must not overflow. */
static inline int32_t dlq_round_shift(int32_t value, int32_t shift)
{
    return (value + dlq_half(shift)) >> shift;
}

/* The same for shifts of 0..62. */
static inline int64_t dlq_round_shift_wide(int64_t value, int32_t shift)
{
    return (value + ((INT64_C(1) << shift) >> 1)) >> shift;
}

/* value * 2^bits, rounded down. */
int64_t dlq_shift_by(int64_t value, int32_t bits);

/* value / 2^shift, rounded, and held within -2^30..2^30. */
int32_t dlq_rescale(int64_t value, int32_t shift);

#endif
