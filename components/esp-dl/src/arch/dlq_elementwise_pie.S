/* Lines, sums, products, maxima and copies of eight values at a time. dlq_vector.h has the
 * contracts. Whatever must be rounded passes through the accumulators. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"

define_shared_ends

#define lowest q4
#define highest q5

.macro begin_watching from, offset
    load_vector_limits CLAMP, \from, \offset, a0
    ee.zero.q lowest
    ee.zero.q highest
.endm

.macro finish outputs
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
    multiply_fetching_shifts q3, q1, q0, shift
.endm

/* The scale, the high bias and its unit stay in q1 to q3. */
.macro one_slope
    ee.vld.128.xp q0, x, step
    ee.ldqa.s16.128.ip block, 0
    ee.vmulas.s16.qacc q2, q3
    multiply_fetching_shifts q0, q1, q0, shift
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
1:  find_shifts shift, block, 64
.if \is_linear
    ee.vld.128.ip q1, block, 48
    ee.vld.128.ip q2, block, -16
    ee.vldbc.16 q3, unit_at
.else
    addi block, block, 32
.endif
    mov x, x_start
    mov out, out_start
    repeat_moving pixels, out, step
.if \is_linear
    one_slope
.else
    two_slopes
.endif
    shift_block q0, shift
    finish q0
    ee.vmax.s16 highest, highest, q0
    ee.vst.128.xp q0, out, step
    end_moving out
    addi block, block, 16 * DLQ_BLOCK_TAIL
    addi x_start, x_start, 16
    addi out_start, out_start, 16
    addi groups, groups, -1
    bnez groups, 1b
    l32i a3, a2, LINES_WATCH
    leave_if_lanes_watched lowest, highest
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
    shift_left b, a12, x
    s16i b, sp, SPARE + 4
    sub x, shift, x
    shift_left b, a12, x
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
    repeat_moving vectors, out, 16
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
    ee.srcmb.s16.qacc q0, shift, 0
    finish q0
    ee.vst.128.ip q0, out, 16
    end_moving out
    addx2 b_start, step, b_start
    addi runs, runs, -1
    bnez runs, 1b
    ee.vmax.s16 highest, highest, q0
    l32i a3, a2, PAIRS_WATCH
    leave_if_lanes_watched lowest, highest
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
    repeat_moving vectors, out, 16
    ee.vmin.s16.ld.incp q1, b, q2, q0, q7
    ee.ldqa.s16.128.ip a12, 0
    ee.vmax.s16.ld.incp q0, x, q3, q0, q7
    ee.vmulas.s16.qacc q2, q1
    ee.srcmb.s16.qacc q2, shift, 0
    ee.vadds.s16 q2, q2, q3
    ee.vst.128.ip q2, out, 16
    end_moving out
    addi runs, runs, -1
    bnez runs, 1b
    leave

/* ---- dlq_maxima: the inputs are in a3 to a7 ---- */

#define MAXIMA_OUTPUT 20
#define MAXIMA_CHANNELS 24
#define MAXIMA_PIXEL_COUNT 28
#define MAXIMA_FIRST_STEP 32
#define MAXIMA_STEP 36

.macro maxima name, count
function \name, 32, is_small=1
.set place, 0
.irp input, a3, a4, a5, a6, a7
    l32i \input, a2, place
.set place, place + 4
.endr
    l32i vectors, a2, MAXIMA_CHANNELS
    l32i a11, a2, MAXIMA_FIRST_STEP
    l32i step, a2, MAXIMA_STEP
    l32i runs, a2, MAXIMA_PIXEL_COUNT
    l32i a2, a2, MAXIMA_OUTPUT
    sub a11, a11, vectors
    sub step, step, vectors
    srli vectors, vectors, 3
    slli a11, a11, 1
    slli step, step, 1
1:  repeat_moving vectors, a2, 16
    ee.vld.128.ip q0, a3, 16
    ee.vld.128.ip q1, a4, 16
    ee.vld.128.ip q2, a5, 16
    ee.vmax.s16.ld.incp q3, a6, q0, q0, q1
.if \count == 5
    ee.vmax.s16.ld.incp q2, a7, q0, q0, q2
    ee.vmax.s16 q0, q0, q3
    ee.vmax.s16 q0, q0, q2
.else
    ee.vmax.s16 q0, q0, q2
    ee.vmax.s16 q0, q0, q3
.endif
    ee.vst.128.ip q0, a2, 16
    end_moving a2
    add a3, a11, a3
.irp input, a4, a5, a6
    add \input, step, \input
.endr
.if \count == 5
    add a7, step, a7
.endif
    addi runs, runs, -1
    bnez runs, 1b
    leave
.endm

maxima dlq_maxima_4_pie, 4
maxima dlq_maxima_5_pie, 5

/* ---- dlq_reduction ---- */

#define REDUCTION_OUTPUT 4
#define REDUCTION_GROUP_COUNT 8
#define REDUCTION_COUNT 12
#define REDUCTION_STEP 16
#define REDUCTION_SHIFT 20
#define REDUCTION_FACTORS 24

.macro reduction name, sums
function \name, 32, is_small=1, may_repeat=1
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
    repeat_moving vectors, x, step, may_be_none=1
    ee.vmulas.s16.qacc.ld.xp q0, x, step, q0, q3
    end_moving x
    ee.vmulas.s16.qacc q0, q3
    addi groups, groups, -1
    ee.srcmb.s16.qacc q0, shift, 0
.else
    repeat_moving vectors, x, step, may_be_none=1
    ee.vld.128.xp q1, x, step
    ee.vmax.s16 q0, q0, q1
    end_moving x
    addi groups, groups, -1
.endif
    ee.vst.128.ip q0, out, 16
    bnez groups, 1b
    leave
.endm

reduction dlq_scaled_sums_pie, sums=1
reduction dlq_highest_pie, sums=0

/* ---- dlq_sum_lanes_pie(input, count, step, sums) ---- */

function dlq_sum_lanes_pie, 64, is_small=1
    movi a6, 1
    s16i a6, sp, SPARE
    broadcast q1, sp, SPARE, a6
    slli a4, a4, 1
    ee.zero.qacc
    ee.vld.128.xp q0, a2, a4
    addi a3, a3, -1
    repeat a3, may_be_none=1
    ee.vmulas.s16.qacc.ld.xp q0, a2, a4, q0, q1
    end_repeat
    ee.vmulas.s16.qacc q0, q1
    move_sums st, a5
    leave

/* ---- dlq_lane_dots_pie(input, weights, count, sums) ---- */

function dlq_lane_dots_pie, 32, text, is_small=1 /* it runs seldom, so it stays in flash */
    movi a6, 2
    ee.zero.qacc
    ee.vld.128.ip q1, a3, 16
    addi a4, a4, -1
    ee.vldbc.16.xp q0, a2, a6
    repeat a4, may_be_none=1
    ee.vmulas.s16.qacc.ld.ip q1, a3, 16, q0, q1
    ee.vldbc.16.xp q0, a2, a6
    end_repeat
    ee.vmulas.s16.qacc q0, q1
    move_sums st, a5
    leave

/* ---- dlq_scan_pie(values, count, watch) ---- */

function dlq_scan_pie, 64, is_small=1
    ee.zero.q lowest
    ee.zero.q highest
    repeat_moving a3, a2, 16
    ee.vld.128.ip q0, a2, 16
    ee.vmin.s16 lowest, lowest, q0
    ee.vmax.s16 highest, highest, q0
    end_moving a2
    mov a3, a4
    leave_if_lanes_watched lowest, highest

/* ---- dlq_copy_pie(to, from, count) ---- */

function dlq_copy_pie, 32, is_small=1
    srli a5, a4, 1
    repeat_moving a5, a2, 32, may_be_none=1
    ee.vld.128.ip q0, a3, 16
    ee.vld.128.ip q1, a3, 16
    ee.vst.128.ip q0, a2, 16
    ee.vst.128.ip q1, a2, 16
    end_moving a2
    bbci a4, 0, 2f
    ee.vld.128.ip q0, a3, 0
    ee.vst.128.ip q0, a2, 0
2:  leave

/* ---- dlq_widen_lanes_pie(bytes, scales, count, to) ---- */

/* Two vectors at a time fill each other's waits. */
function dlq_widen_lanes_pie, 32, is_small=1
    ee.vld.128.ip q4, a3, 16
    ee.vld.128.ip q5, a3, 0
    srli a4, a4, 1
    set_sar 7, a3
    ee.zero.qacc
    repeat a4
    ee.vld.128.ip q0, a2, 16
    ee.zero.q q1
    ee.vzip.8 q0, q1
    ee.vsubs.s16 q0, q0, q5
    ee.vsubs.s16 q1, q1, q5
    multiply_by_128ths q0, q4, a3
    multiply_by_128ths q1, q4, a3
    ee.vst.128.ip q0, a5, 16
    ee.vst.128.ip q1, a5, 16
    end_repeat
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
