#include "dlq_float.h"

#define CURVE(name, value)                                                                         \
    float dlq_curve_##name(float x, float alpha, float beta)                                       \
    {                                                                                              \
        (void)alpha, (void)beta;                                                                   \
        return value;                                                                              \
    }

/* clang-format off */
CURVE(sigmoid, 1.0f / (1.0f + expf(-x)))
CURVE(tanh, tanhf(x))
CURVE(hard_sigmoid, dlq_clamp_real(alpha * x + beta, 0.0f, 1.0f))
CURVE(hard_swish, x * dlq_clamp_real(alpha * x + beta, 0.0f, 1.0f))
CURVE(swish, x / (1.0f + expf(-alpha * x)))
CURVE(elu, x < 0.0f ? alpha * expm1f(x) : x)
CURVE(gelu, 0.5f * x * (1.0f + erff(x * 0.70710678f)))
CURVE(gelu_tanh, 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x))))
CURVE(erf, erff(x))
CURVE(softplus, (x > 0.0f ? x : 0.0f) + log1pf(expf(-fabsf(x))))
CURVE(exp, expf(x))
CURVE(log, logf(x))
CURVE(sqrt, sqrtf(x))
CURVE(square, x * x)
CURVE(power, powf(x, alpha))
CURVE(abs, fabsf(x))
CURVE(leaky_relu, x < 0.0f ? alpha * x : x)
CURVE(softsign, x / (1.0f + fabsf(x)))
CURVE(sin, sinf(x))
CURVE(cos, cosf(x))
CURVE(above, x > alpha ? 1.0f - beta : beta)
CURVE(below, x < alpha ? 1.0f - beta : beta)
CURVE(floor, alpha * floorf(alpha * x))
CURVE(trunc, truncf(x))
/* clang-format on */

/* The code of an LSTM's cell, as a number: see dlq_cell.h. */
float dlq_curve_compand(float x, float alpha, float beta)
{
    float size = dlq_clamp_real(fabsf(x), 0.0f, 4095.0f), code = 0.0f;
    for ((void)alpha, (void)beta; size >= 0.25f; size *= 0.5f) code += 0.125f;
    return copysignf(code + size, x);
}

float dlq_curve_expand(float x, float alpha, float beta)
{
    float size = dlq_clamp_real(fabsf(x), 0.0f, 32767.0f / 16384), scale = 1.0f;
    for ((void)alpha, (void)beta; size >= 0.25f; size -= 0.125f) scale *= 2.0f;
    return copysignf(size * scale, x);
}
