/* How the kernels that take a dlq_conv_q16_params call its loop. */
#ifndef DLQ_CONV_H
#define DLQ_CONV_H

#include "dlq_fixed.h"
#include "dlq_q16.h"

static inline dlq_dots_loop *dlq_loop_of(const dlq_conv_q16_params *conv, const dlq_job *job)
{
    return DLQ_FUNCTION(dlq_dots_loop, job, conv->loop);
}

static inline int dlq_run_staged(const dlq_conv_q16_params *conv, const dlq_job *job,
                                 dlq_dots *dots, int32_t y, int32_t x, int32_t c)
{
    return DLQ_UNLIKELY(conv->stage)
               ? DLQ_FUNCTION(dlq_stage, job, conv->stage)(conv, job, dots, y, x, c)
               : dlq_run_dots(dlq_loop_of(conv, job), dots);
}

#endif
