/* Lines, sums, products, maxima and copies of eight values at a time. dlq_vector.h has the
 * contracts. Whatever must be rounded passes through the accumulators. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"

#define lowest q4
#define highest q5

.macro begin_watching from, offset
    load_vector_limits CLAMP, \from, \offset, a0
    ee.zero.q lowest
    ee.zero.q highest
.endm

.macro finish outputs, shift
    ee.srcmb.s16.qacc \outputs, \shift, 0
    clamp_outputs CLAMP, \outputs
    ee.vmin.s16 lowest, lowest, \outputs
.endm

/* ---- dlq_lines ---- */

#define LINES_INPUT 4
#define LINES_OUTPUT 8
#define LINES_GROUP_COUNT 12
#define LINES_PIXEL_COUNT 16
#define LINES_STEP 20
#define LINES_LOW 24
#define LINES_WATCH 32

#define block a3
#define x a4
#define out a5
#define x_start a6
#define out_start a7
#define groups a8
#define pixels a9
#define step a10
#define shift a11
#define unit_at a12

.macro two_slopes
    ee.vldbc.16 q0, unit_at
    ee.ldqa.s16.128.ip block, 16
    ee.vld.128.ip q1, block, -48
    ee.vld.128.xp q2, x, step
    ee.vmulas.s16.qacc.ld.ip q1, block, 16, q1, q0
    ee.zero.q q0
    ee.vmax.s16 q3, q2, q0
    ee.vmulas.s16.qacc.ld.ip q1, block, 16, q3, q1
    ee.vmin.s16 q3, q2, q0
    ee.vmulas.s16.qacc q3, q1
.endm

/* The scale, the high bias and its unit stay in q1 to q3. */
.macro one_slope
    ee.vld.128.xp q0, x, step
    ee.ldqa.s16.128.ip block, 0
    ee.vmulas.s16.qacc q2, q3
    ee.vmulas.s16.qacc q0, q1
.endm

.macro lines name, is_linear
function \name, 64
    store_bias_unit unit_at, x
    begin_watching a2, LINES_LOW
    l32i step, a2, LINES_STEP
    l32i block, a2, 0
    l32i x_start, a2, LINES_INPUT
    l32i out_start, a2, LINES_OUTPUT
    l32i groups, a2, LINES_GROUP_COUNT
    l32i pixels, a2, LINES_PIXEL_COUNT
    slli step, step, 1
1:  l16ui shift, block, 64
.if \is_linear
    ee.vld.128.ip q1, block, 48
    ee.vld.128.ip q2, block, -16
    ee.vldbc.16 q3, unit_at
.else
    addi block, block, 32
.endif
    mov x, x_start
    mov out, out_start
    loop pixels, 2f
.if \is_linear
    one_slope
.else
    two_slopes
.endif
    finish q0, shift
    ee.vmax.s16 highest, highest, q0
    ee.vst.128.xp q0, out, step
2:  addi block, block, 16 * DLQ_BLOCK_TAIL
    addi x_start, x_start, 16
    addi out_start, out_start, 16
    addi groups, groups, -1
    bnez groups, 1b
    l32i a3, a2, LINES_WATCH
    leave_if_lanes_watched lowest, highest, a3
.endm

lines dlq_bent_lines_pie, is_linear=0
lines dlq_straight_lines_pie, is_linear=1

/* ---- dlq_pairs ---- */

#define PAIRS_B 4
#define PAIRS_OUTPUT 8
#define PAIRS_GROUP_COUNT 12
#define PAIRS_RUN_COUNT 16
#define PAIRS_B_STEP 20
#define PAIRS_A_SCALE 24
#define PAIRS_B_SCALE 28
#define PAIRS_SHIFT 32
#define PAIRS_LOW 36
#define PAIRS_WATCH 44

#define b a3
#define b_start a6
#define runs a8
#define vectors a9

/* The rounding half is the product of `half` and lane 2 of `factors`, after the two scales. */
#define factors q2
#define half q3

.macro pairs name, multiplies
function \name, 64
    begin_watching a2, PAIRS_LOW
    l32i shift, a2, PAIRS_SHIFT
    l32i x, a2, PAIRS_A_SCALE
    l32i b, a2, PAIRS_B_SCALE
    s16i x, sp, SPARE
    s16i b, sp, SPARE + 2
    movi a12, 1
    srli x, shift, 1
    ssl x
    sll b, a12
    s16i b, sp, SPARE + 4
    sub x, shift, x
    ssl x
    sll b, a12
    srli b, b, 1
    s16i b, sp, SPARE + 6
    addi x, sp, SPARE
    ee.vld.128.ip factors, x, 0
    broadcast half, x, 6, x
    l32i x, a2, 0
    l32i b_start, a2, PAIRS_B
    l32i out, a2, PAIRS_OUTPUT
    l32i vectors, a2, PAIRS_GROUP_COUNT
    l32i runs, a2, PAIRS_RUN_COUNT
    l32i step, a2, PAIRS_B_STEP
    ee.zero.q q0
1:  mov b, b_start
    loop vectors, 2f
    ee.vmax.s16.ld.incp q0, x, highest, highest, q0
    ee.vld.128.ip q1, b, 16
    ee.zero.qacc
.if \multiplies
    ee.vmulas.s16.qacc q0, q1
.else
    ee.vsmulas.s16.qacc q0, factors, 0
    ee.vsmulas.s16.qacc q1, factors, 1
.endif
    ee.vsmulas.s16.qacc half, factors, 2
    finish q0, shift
    ee.vst.128.ip q0, out, 16
2:  addx2 b_start, step, b_start
    addi runs, runs, -1
    bnez runs, 1b
    ee.vmax.s16 highest, highest, q0
    l32i a3, a2, PAIRS_WATCH
    leave_if_lanes_watched lowest, highest, a3
.endm

pairs dlq_add_pie, multiplies=0
pairs dlq_multiply_pie, multiplies=1

/* The positive part passes the accumulators by. */
function dlq_slopes_pie, 64
    movi a12, 1 << 14
    s16i a12, sp, SPARE
    addi a12, sp, SPARE
    ee.vldbc.16 q0, a12
    ee.vst.128.ip q0, a12, 0
    ee.zero.q q7
    movi shift, 15
    l32i x, a2, 0
    l32i b_start, a2, PAIRS_B
    l32i out, a2, PAIRS_OUTPUT
    l32i vectors, a2, PAIRS_GROUP_COUNT
    l32i runs, a2, PAIRS_RUN_COUNT
    ee.vld.128.ip q0, x, 16
1:  mov b, b_start
    loop vectors, 2f
    ee.vmin.s16.ld.incp q1, b, q2, q0, q7
    ee.ldqa.s16.128.ip a12, 0
    ee.vmax.s16.ld.incp q0, x, q3, q0, q7
    ee.vmulas.s16.qacc q2, q1
    ee.srcmb.s16.qacc q2, shift, 0
    ee.vadds.s16 q2, q2, q3
    ee.vst.128.ip q2, out, 16
2:  addi runs, runs, -1
    bnez runs, 1b
    leave

/* ---- dlq_maxima: the inputs are in a3 to a7 ---- */

#define MAXIMA_OUTPUT 20
#define MAXIMA_CHANNELS 24
#define MAXIMA_PIXEL_COUNT 28
#define MAXIMA_FIRST_STEP 32
#define MAXIMA_STEP 36

function dlq_maxima_pie, 32
.irp input, 3, 4, 5, 6, 7
    l32i a\input, a2, 4 * (\input - 3)
.endr
    l32i vectors, a2, MAXIMA_CHANNELS
    l32i a11, a2, MAXIMA_FIRST_STEP
    l32i step, a2, MAXIMA_STEP
    l32i runs, a2, MAXIMA_PIXEL_COUNT
    l32i a2, a2, MAXIMA_OUTPUT
    sub a11, a11, vectors
    sub step, step, vectors
    srli vectors, vectors, 3
1:  loop vectors, 2f
    ee.vld.128.ip q0, a3, 16
    ee.vld.128.ip q1, a4, 16
    ee.vld.128.ip q2, a5, 16
    ee.vmax.s16.ld.incp q3, a6, q0, q0, q1
    ee.vmax.s16.ld.incp q1, a7, q0, q0, q2
    ee.vmax.s16 q0, q0, q3
    ee.vmax.s16 q0, q0, q1
    ee.vst.128.ip q0, a2, 16
2:  addx2 a3, a11, a3
.irp input, 4, 5, 6, 7
    addx2 a\input, step, a\input
.endr
    addi runs, runs, -1
    bnez runs, 1b
    leave

/* ---- dlq_reduction ---- */

#define REDUCTION_OUTPUT 4
#define REDUCTION_GROUP_COUNT 8
#define REDUCTION_COUNT 12
#define REDUCTION_STEP 16
#define REDUCTION_SHIFT 20
#define REDUCTION_FACTORS 24

.macro reduction name, sums
function \name, 32
    l32i x_start, a2, 0
    l32i out, a2, REDUCTION_OUTPUT
    l32i groups, a2, REDUCTION_GROUP_COUNT
    l32i vectors, a2, REDUCTION_COUNT
    l32i step, a2, REDUCTION_STEP
.if \sums
    l32i shift, a2, REDUCTION_SHIFT
    broadcast q3, a2, REDUCTION_FACTORS, x
    broadcast q4, a2, (REDUCTION_FACTORS + 2), x
    broadcast q5, a2, (REDUCTION_FACTORS + 4), x
.endif
    addi vectors, vectors, -1
    slli step, step, 1
1:  mov x, x_start
    ee.vld.128.xp q0, x, step
    addi x_start, x_start, 16
.if \sums
    ee.zero.qacc
    ee.vmulas.s16.qacc q4, q5
    loopnez vectors, 2f
    ee.vmulas.s16.qacc.ld.xp q0, x, step, q0, q3
2:  ee.vmulas.s16.qacc q0, q3
    addi groups, groups, -1
    ee.srcmb.s16.qacc q0, shift, 0
.else
    loopnez vectors, 2f
    ee.vld.128.xp q1, x, step
    ee.vmax.s16 q0, q0, q1
2:  addi groups, groups, -1
.endif
    ee.vst.128.ip q0, out, 16
    bnez groups, 1b
    leave
.endm

reduction dlq_scaled_sums_pie, sums=1
reduction dlq_highest_pie, sums=0

.macro leave_with_sums to
    ee.st.qacc_l.l.128.ip \to, 16
    ee.st.qacc_l.h.32.ip \to, 16
    ee.st.qacc_h.l.128.ip \to, 16
    ee.st.qacc_h.h.32.ip \to, 0
    leave
.endm

/* ---- dlq_sum_lanes_pie(input, count, step, sums) ---- */

function dlq_sum_lanes_pie, 64
    movi a6, 1
    s16i a6, sp, SPARE
    broadcast q1, sp, SPARE, a6
    slli a4, a4, 1
    ee.zero.qacc
    ee.vld.128.xp q0, a2, a4
    addi a3, a3, -1
    loopnez a3, 1f
    ee.vmulas.s16.qacc.ld.xp q0, a2, a4, q0, q1
1:  ee.vmulas.s16.qacc q0, q1
    leave_with_sums a5

/* ---- dlq_lane_dots_pie(input, weights, count, sums) ---- */

function dlq_lane_dots_pie, 32, text /* it runs seldom, so it stays in flash */
    ee.zero.qacc
    ee.vld.128.ip q1, a3, 16
    addi a4, a4, -1
    ee.vldbc.16.ip q0, a2, 2
    loopnez a4, 1f
    ee.vmulas.s16.qacc.ld.ip q1, a3, 16, q0, q1
    ee.vldbc.16.ip q0, a2, 2
1:  ee.vmulas.s16.qacc q0, q1
    leave_with_sums a5

/* ---- dlq_scan_pie(values, count, watch) ---- */

function dlq_scan_pie, 64
    ee.zero.q lowest
    ee.zero.q highest
    loop a3, 1f
    ee.vld.128.ip q0, a2, 16
    ee.vmin.s16 lowest, lowest, q0
    ee.vmax.s16 highest, highest, q0
1:  mov a3, a4
    leave_if_lanes_watched lowest, highest, a3

/* ---- dlq_copy_pie(to, from, count) ---- */

function dlq_copy_pie, 32
    srli a5, a4, 1
    loopnez a5, 1f
    ee.vld.128.ip q0, a3, 16
    ee.vld.128.ip q1, a3, 16
    ee.vst.128.ip q0, a2, 16
    ee.vst.128.ip q1, a2, 16
1:  bbci a4, 0, 2f
    ee.vld.128.ip q0, a3, 0
    ee.vst.128.ip q0, a2, 0
2:  leave

/* ---- dlq_widen_lanes_pie(bytes, scales, count, to) ---- */

function dlq_widen_lanes_pie, 32
    ee.vld.128.ip q4, a3, 16
    ee.vld.128.ip q5, a3, 0
    ssai 7
    loop a4, 1f
    ee.vld.l.64.ip q0, a2, 8
    ee.zero.q q1
    ee.vzip.8 q0, q1
    ee.vsubs.s16 q0, q0, q5
    ee.vmul.s16 q0, q0, q4
    ee.vst.128.ip q0, a5, 16
1:  leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
