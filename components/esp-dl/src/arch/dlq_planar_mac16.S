/* Depthwise 3x3 at 16 cycles an output. dlq_arch.h has the contract.
 *
 * One channel at a time keeps its weights in registers. Each line's pointer steps back once and on
 * twice for a window, and each product loads the input of the next but one. The previous output's
 * stage fills the waits for those loads. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

/* Offsets in dlq_planar_taps and dlq_filter_group. */
#define FILTERS 12
#define OUTPUT 16
#define GROUP_COUNT 20
#define PIXEL_COUNT 24
#define OUTPUT_STEP 28
#define LOW 32
#define BIAS_LOW 72
#define SHIFT 92
#define GROUP_BYTES 96

/* The frame. The first three are distances from the end of one channel to the start of the next. */
#define SAME_PLANE 4
#define NEXT_PLANE 8
#define NEXT_OUTPUT 12
#define PASSES 16
#define FILTERS_END 20

#define bias a0
#define group a2
#define upper a3
#define middle a4
#define lower a5
#define out a6
#define out_step a7
#define sum a8
#define low a9
#define high a10
#define WEIGHTS a11, a12, a13, a14, a15

/* A channel's weights begin at the halfword `first_weight` of a11. */
.macro product tap, half, m, move, line
.set at, first_weight + \tap
.irp word, WEIGHTS
.if at == 0
    mula.da.\half\()l.\move \m, \line, \m, \word
.elseif at == 1
    mula.da.\half\()h.\move \m, \line, \m, \word
.endif
.set at, at - 2
.endr
.endm

.macro prepare turn
.if \turn == 0
    l32i sum, sp, NEXT_OUTPUT
.elseif \turn == 1
    add out, out, sum
.elseif \turn == 2
    l32i sum, sp, PASSES
.endif
.endm

.macro finish_previous turn
.if \turn == 0
    sra sum, sum
.elseif \turn == 1
    take_low_end form, sum, low
.elseif \turn == 3
    s16i sum, out, 0
.elseif form == CLAMP
    min sum, sum, high
.else
    max high, high, sum
.endif
.endm

/* The window is taken a column at a time. */
.macro window half, meanwhile
    product 0, \half, m0, lddec, lower
    product 3, \half, m1, ldinc, upper
    \meanwhile 0
    product 6, \half, m0, ldinc, middle
    product 1, \half, m1, ldinc, lower
    \meanwhile 1
    product 4, \half, m0, ldinc, upper
    product 7, \half, m1, ldinc, middle
    \meanwhile 2
    product 2, \half, m0, ldinc, lower
    product 5, \half, m1, lddec, middle
    \meanwhile 3
    product 8, \half, m0, lddec, upper
.endm

.macro channel number, half, onwards
.set place, \number / 2 + \number % 2 * 2
.set first_weight, place % 2
    ldinc m0, upper
    ldinc m1, middle
    l32i bias, group, BIAS_LOW + 4 * \number
.set offset, 18 * place - 2 * first_weight
.irp word, WEIGHTS
    l32i \word, group, offset
.set offset, offset + 4
.endr
    wsr.acclo bias
    addi lower, lower, 4
    window \half, prepare
    loopnez sum, 2f
    mov sum, bias
    add out, out, out_step
    xsr.acclo sum
    window \half, finish_previous
2:  l32i bias, sp, \onwards
    add out, out, out_step
    rsr.acclo sum
    add upper, upper, bias
    add middle, middle, bias
    add lower, lower, bias
    store_output form, 0, sum, sum, low, high, out, 0
.endm

.macro planar name, chosen_form
.set form, \chosen_form
function \name, 48
    l32i a11, a2, PIXEL_COUNT
    l32i out_step, a2, OUTPUT_STEP
    l32i a12, a2, GROUP_COUNT
    l32i upper, a2, 0
    l32i middle, a2, 4
    l32i lower, a2, 8
    l32i out, a2, OUTPUT
    load_limits form, low, high, a2, LOW
    l32i group, a2, FILTERS
    slli out_step, out_step, 1
    mull a13, a11, out_step
    addi a14, a11, -1
    s32i a14, sp, PASSES
    movi a14, 2
    sub a13, a14, a13
    s32i a13, sp, NEXT_OUTPUT
    sub out, out, a13
    sub out, out, out_step
    addi a11, a11, 1
    slli a11, a11, 2
    neg a11, a11
    s32i a11, sp, SAME_PLANE
    movi a14, 4 * DLQ_PLANE_WORDS
    add a11, a11, a14
    s32i a11, sp, NEXT_PLANE
    addx2 a12, a12, a12
    slli a12, a12, 5
    add a12, a12, group
    s32i a12, sp, FILTERS_END
    addi upper, upper, -4
    addi middle, middle, -4
1:  l8ui sum, group, SHIFT
    ssr sum
    channel 0, l, SAME_PLANE
    channel 1, h, NEXT_PLANE
    channel 2, l, SAME_PLANE
    channel 3, h, NEXT_PLANE
    l32i sum, sp, FILTERS_END
    addi group, group, GROUP_BYTES
    beq group, sum, 3f
    j 1b
3:  leave_watching form, low, high
.endm

planar dlq_planar_clamp_mac16, CLAMP
planar dlq_planar_relu_mac16, RELU
planar dlq_planar_open_mac16, OPEN

/* ---- dlq_fill_line_xtensa(to, from, step, count) ---- */

.macro copy_pixel place
.set offset, 0
.irp word, a8, a9, a10, a11
    l32i \word, a3, offset
.set offset, offset + 4
.endr
    addx2 a3, a4, a3
.set offset, 4 * \place
.irp word, a8, a9, a10, a11
    s32i \word, a2, offset
.set offset, offset + 4 * DLQ_PLANE_WORDS
.endr
.endm

function dlq_fill_line_xtensa, 32
    extui a6, a5, 0, 2
    srli a5, a5, 2
    repeat a5, may_be_none=1
.irp place, 0, 1, 2, 3
    copy_pixel \place
.endr
    addi a2, a2, 16
    end_repeat
    repeat a6, may_be_none=1
    copy_pixel 0
    addi a2, a2, 4
    end_repeat
    retw

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
