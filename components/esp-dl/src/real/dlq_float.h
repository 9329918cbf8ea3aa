/* Primitives that the float kernels share. */
#ifndef DLQ_FLOAT_H
#define DLQ_FLOAT_H

#include "dlq_real.h"

/* NaN passes through. */
static inline float dlq_clamp_real(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

static inline float dlq_apply(const dlq_job *job, const dlq_activation *function, float x)
{
    return DLQ_FUNCTION(dlq_curve, job, function->curve)(x, function->alpha, function->beta);
}

float dlq_dot_real(const float *a, const float *b, int32_t length);

#endif
