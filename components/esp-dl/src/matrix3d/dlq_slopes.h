/* PReLU after the fast loops. It rounds once, so the loops write exact sums, a tile at a time. */
#ifndef DLQ_SLOPES_H
#define DLQ_SLOPES_H

#include "dlq_output_stage.h"
#include "dlq_q16.h"

enum { DLQ_TILE_SUMS = 512 };

typedef struct {
    const int16_t *alpha; /* one for each channel that the kernel writes */
    int32_t alpha_exponent;
    dlq_exact *tile;
} dlq_slopes;

/* Its loop is an exact one, and its stage is dlq_stage_exact_slopes. */
typedef struct {
    dlq_conv_q16_params conv;
    dlq_slopes slopes;
} dlq_sloped_conv;
dlq_stage dlq_stage_exact_slopes;

/* Its loop is dlq_taps_with_slopes, which calls the exact one. */
typedef struct {
    dlq_depthwise_q16_params layer;
    dlq_taps_loop *exact_loop;
    dlq_slopes slopes;
} dlq_sloped_depthwise;
dlq_taps_loop dlq_taps_with_slopes;

#endif
