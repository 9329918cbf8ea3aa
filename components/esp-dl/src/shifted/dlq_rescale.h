/* Sums whose tensors have offsets, as in dlq/core/shifts.py. */
#ifndef DLQ_RESCALE_H
#define DLQ_RESCALE_H

#include "../q16/dlq_fixed.h"
#include "dlq_q16.h"
#include "dlq_shifted.h"

/* Sums are aligned this many bits below their inputs' step. */
enum { DLQ_FINE_BITS = 20 };

/* (sum + extra + bias) >> shift, with the first two at the offsets of the first two inputs. The
 * bias includes the rounding half. The result is at the output's offset, and not yet clamped. */
int32_t dlq_finish_sum(const dlq_shifts *shifts, int64_t sum, int32_t extra, int64_t bias,
                       int32_t shift);

/* Turns a bias and a shift into those with which a fast loop gives the same, for a sum at the
 * offset `from`. Returns 0 if there are none. */
int dlq_restage(const dlq_shifts *shifts, int32_t from, int64_t *bias, int32_t *shift);

/* Runs a copy of a convolution's parameters, with `stage` in place of its loop. */
dlq_status dlq_run_with_stage(const void *params, const dlq_job *job, dlq_stage *stage);

/* A convolution whose constants are a table of dlq_channel, or else of dlq_filter_group. */
typedef struct {
    dlq_window *copy;         /* of the parameters, with the clamp of the job's shifts */
    int32_t *table;           /* the table's offset, in the copy */
    const dlq_channel *plain; /* the channels as dlq_finish_sum takes them; NULL for groups */
    int32_t low, high;        /* the usual clamp */
    dlq_kernel *exactly;      /* for the channels that cannot be restaged */
} dlq_restaging;

dlq_status dlq_run_restaged(const void *params, const dlq_job *job, const dlq_restaging *how);

/* The same for parameters that begin with those of dlq_conv_q16. */
static inline dlq_status dlq_restage_conv(const void *params, const dlq_job *job,
                                          dlq_conv_q16_params *copy, int32_t plain,
                                          dlq_kernel *exactly)
{
    const dlq_restaging how = {&copy->window, &copy->channels, DLQ_TABLE(dlq_channel, job, plain),
                               copy->low,     copy->high,      exactly};
    copy->low = (int16_t)job->shifts->low, copy->high = (int16_t)job->shifts->high;
    return dlq_run_restaged(params, job, &how);
}

static inline int16_t dlq_limit(const dlq_shifts *shifts, int32_t value)
{
    return dlq_clamp(value, shifts->low, shifts->high);
}

static inline int64_t dlq_bias_of(const dlq_channel *channel)
{
    return channel->bias_high * (INT64_C(1) << 32) + channel->bias_low;
}

static inline int32_t dlq_finish_lane(const dlq_shifts *shifts, int64_t sum, int32_t extra,
                                      const int16_t *tail, int32_t lane)
{
    return dlq_finish_sum(shifts, sum, extra, tail[lane] - 32768 * tail[DLQ_LANES + lane],
                          tail[2 * DLQ_LANES + lane]);
}

#endif
