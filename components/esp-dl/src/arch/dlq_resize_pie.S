/* Resizes a frame on the vector unit. dlq_resize_lanes.c shows how the parts go together. */
#include "../image/dlq_batch.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"

#define batch a2

/* ---- Sums the rows of a band down each column ---- */

#define x a3
#define from a4
#define to a5
#define left a6 /* of the band's height */
#define weight a7
#define row a8
#define count a9
#define nothing a10
#define from_step a11
#define from_back a12
#define constants a13
#define six_at a14
#define from_on a15

#define behind q0
#define weights q1
#define ahead q7

/* The first row begins from one vector, and so has steps of 0. */
.macro begin_band name, home=iram1
function \name, 64, \home, may_repeat=1
    l32i row, batch, BATCH_FIRST
    l32i left, batch, BATCH_HEIGHT
    l32i weight, batch, BATCH_FIRST_WEIGHT
    l32i count, batch, BATCH_VECTORS
    addi from, batch, BATCH_CENTRE
    movi nothing, 0
    movi from_step, 0
.endm

.macro begin_row
1:  bge left, weight, 2f
    mov weight, left
2:  s16i weight, sp, SPARE
    broadcast weights, sp, SPARE, x
    mov x, row
    addi to, batch, BATCH_SUMS
    ee.ld.128.usar.ip behind, x, 16
    ee.ld.128.usar.ip ahead, x, 16
    repeat count
.endm

.macro end_band step
    l32i x, batch, BATCH_ROW_STEP
    sub left, left, weight
    l32i weight, batch, BATCH_ROW_HEIGHT
    add row, row, x
    addi from, batch, BATCH_SUMS
    movi from_step, \step
    bnez left, 1b
    leave
.endm

.macro add_levels levels, step
    ee.ldqa.s16.128.xp from, \step
    ee.vmulas.s16.qacc \levels, weights
.endm

begin_band dlq_sum_bytes_pie
    begin_row
    ee.src.q.qup q2, behind, ahead
    ee.zero.q q3
    ee.vzip.8 q2, q3
    add_levels q2, from_step
    ee.ld.128.usar.ip ahead, x, 16
    ee.srcmb.s16.qacc q2, nothing, 0
    add_levels q3, from_step
    ee.vst.128.ip q2, to, 16
    ee.srcmb.s16.qacc q3, nothing, 0
    ee.vst.128.ip q3, to, 16
    end_repeat
    end_band 16

/* A level of five bits times 33 over 4 is one of eight, and so is one of six times 65 over 16. */
#define five_bits q2
#define from_five q3
#define reds q4
#define greens q5
#define blues q6

.macro sum_rgb565 name, is_high_first
begin_band \name
    l32i constants, batch, BATCH_CONSTANTS
    movi from_back, 0
    movi from_on, 0
    set_sar 11, x
    ee.vld.128.ip five_bits, constants, 16
    ee.vld.128.ip from_five, constants, 16
    addi six_at, constants, 16
    begin_row
.if \is_high_first
    ee.src.q.qup reds, behind, ahead
    ee.vunzip.8 reds, greens
    ee.vzip.8 greens, reds
.else
    ee.src.q.qup greens, behind, ahead
.endif
    top_bits reds, greens, constants
    ee.andq blues, greens, five_bits
    ee.andq reds, reds, five_bits
    multiply_down reds, reds, from_five
    ee.ldqa.s16.128.xp from, from_step
    ee.vmulas.s16.qacc.ld.ip ahead, six_at, 16, reds, weights
    multiply_down blues, blues, from_five
    ee.andq greens, greens, ahead
    ee.srcmb.s16.qacc reds, nothing, 0
    ee.ldqa.s16.128.xp from, from_back
    ee.vmulas.s16.qacc.ld.ip ahead, six_at, -16, blues, weights
    ee.vst.128.ip reds, to, 2 * BATCH_PLANE
    ee.srcmb.s16.qacc blues, nothing, 0
    multiply_down greens, greens, ahead
    add_levels greens, from_on
    ee.vst.128.ip blues, to, -BATCH_PLANE
    ee.srcmb.s16.qacc greens, nothing, 0
    ee.ld.128.usar.ip ahead, x, 16
    ee.vst.128.ip greens, to, 16 - BATCH_PLANE
    end_repeat
    movi from_back, -BATCH_PLANE
    movi from_on, 16 - BATCH_PLANE
    end_band (2 * BATCH_PLANE)
.endm

sum_rgb565 dlq_sum_rgb565_pie, is_high_first=1
sum_rgb565 dlq_sum_swapped_pie, is_high_first=0

/* Lanes of the first constant. A colour's bias counts the second, and the third is its ceiling. */
#define LUMA 0
#define RED_OF_V 1
#define GREEN_OF_U 2
#define GREEN_OF_V 3
#define BLUE_OF_U 4
#define RED_BIAS 5
#define GREEN_BIAS 6
#define BLUE_BIAS 7

#define eight a0
#define shares q2
#define ys q3
#define us q4
#define vs q5
#define levels q6

.macro widen_bytes vector
    ee.zero.q levels
    ee.vzip.8 \vector, levels
.endm

.macro add_colour bias, step, to_step, chroma, share, other_chroma, other_share
    ee.zero.qacc
    ee.vsmulas.s16.qacc.ld.incp ahead, constants, ys, shares, LUMA
    ee.vsmulas.s16.qacc \chroma, shares, \share
.ifnb \other_chroma
    ee.vsmulas.s16.qacc \other_chroma, shares, \other_share
.endif
    ee.vsmulas.s16.qacc ahead, shares, \bias
    ee.vld.128.ip ahead, constants, -16
    ee.srcmb.s16.qacc levels, eight, 0
    ee.ldqa.s16.128.xp from, \step
    ee.vmin.s16 levels, levels, ahead
    ee.zero.q ahead
    ee.vmax.s16 levels, levels, ahead
    ee.vmulas.s16.qacc levels, weights
    ee.srcmb.s16.qacc levels, nothing, 0
    ee.vst.128.ip levels, to, \to_step
.endm

/* Few cameras are set to this format, so it stays in flash. */
begin_band dlq_sum_yuv_pie, text
    l32i constants, batch, BATCH_CONSTANTS
    movi from_back, 0
    movi from_on, 0
    movi eight, 8
    ee.vld.128.ip shares, constants, 16
    begin_row
    ee.src.q.qup ys, behind, ahead
    ee.vunzip.8 ys, us
    widen_bytes ys
    ee.vmax.s16 vs, us, us
    ee.vzip.8 us, vs
    ee.vunzip.16 us, vs
    widen_bytes us
    widen_bytes vs
    add_colour RED_BIAS, from_step, (2 * BATCH_PLANE), vs, RED_OF_V
    add_colour BLUE_BIAS, from_back, (-BATCH_PLANE), us, BLUE_OF_U
    add_colour GREEN_BIAS, from_on, (16 - BATCH_PLANE), us, GREEN_OF_U, vs, GREEN_OF_V
    ee.ld.128.usar.ip ahead, x, 16
    end_repeat
    movi from_back, -BATCH_PLANE
    movi from_on, 16 - BATCH_PLANE
    end_band (2 * BATCH_PLANE)

/* ---- dlq_overlaps_pie(edges, count, to) ---- */

function dlq_overlaps_pie, 32, text, is_small=1
    ee.vld.128.ip q0, a2, 16
    broadcast q1, a2, 0, a5
    broadcast q2, a2, 2, a5
    ee.zero.q q3
    ee.zero.q q4
    repeat a3
    ee.vadds.s16 q0, q0, q1
    ee.vmax.s16 q5, q0, q3
    ee.vmin.s16 q5, q5, q2
    ee.vsubs.s16 q6, q5, q4
    ee.vmax.s16 q4, q5, q5
    ee.vst.128.ip q6, a4, 16
    end_repeat
    leave

/* ---- Weighs the columns for eight pixels at a time, and divides ---- */

/* Lanes of the batch's factors. */
#define RECIPROCAL 0
#define HALF 1
#define PART 2
#define REST 3

#define overlaps a4
#define step a6
#define sums a7
#define group a8
#define kept a10
#define start a11
#define first_shift a12
#define second_shift a13
#define parts a14
#define channels a15
#define sign_shift a0
#define factors q6
#define middle q7

function dlq_means_pie, 96, may_repeat=1
    l32i step, batch, BATCH_COLUMN_STEP
    l32i first_shift, batch, BATCH_FIRST_SHIFT
    l32i second_shift, batch, BATCH_SECOND_SHIFT
    l32i parts, batch, BATCH_PARTS
    l32i channels, batch, BATCH_CHANNELS
    addi start, batch, BATCH_FACTORS
    ee.vld.128.ip factors, start, 16
    ee.vld.128.ip middle, start, 16
    addi kept, sp, 32
    movi sign_shift, 31
    addi sums, batch, BATCH_SUMS
    addi to, batch, BATCH_MEANS
1:  addi group, batch, BATCH_GROUPS
    l32i overlaps, batch, BATCH_OVERLAPS
    s32i to, sp, 4
    l16ui count, group, 2
2:  l16ui x, group, 0
    ee.ldqa.s16.128.ip start, 0
    add x, x, sums
    ee.vld.128.ip q0, overlaps, 16
    ee.vldbc.16.xp q1, x, step
    ee.vld.128.ip q2, overlaps, 16
    repeat count
    ee.vldbc.16.xp q3, x, step
    ee.vmulas.s16.qacc.ld.ip q0, overlaps, 16, q0, q1
    ee.vldbc.16.xp q1, x, step
    ee.vmulas.s16.qacc.ld.ip q2, overlaps, 16, q2, q3
    end_repeat
    addi overlaps, overlaps, -32
    /* The rounded quotient is right, or 1 too large. Then the remainder is below 0. */
    move_sums st, kept
    ee.srcmb.s16.qacc q0, first_shift, 0
    ee.zero.qacc
    ee.vsmulas.s16.qacc middle, factors, HALF
    ee.vsmulas.s16.qacc q0, factors, RECIPROCAL
    l16ui count, group, 6
    ee.srcmb.s16.qacc q0, second_shift, 0
    move_sums ld, kept
    repeat parts
    ee.vsmulas.s16.qacc q0, factors, PART
    end_repeat
    ee.vsmulas.s16.qacc q0, factors, REST
    ee.vadds.s16 q0, q0, middle
    addi group, group, 4
    ee.srcmb.s16.qacc q1, sign_shift, 0
    ee.vadds.s16 q0, q0, q1
    ee.vst.128.ip q0, to, 16
    bnez count, 2b

    l32i x, batch, BATCH_CHANNEL_STEP
    l32i to, sp, 4
    addi channels, channels, -1
    add sums, sums, x
    addi to, to, BATCH_PLANE
    bnez channels, 1b
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
