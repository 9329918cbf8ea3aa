/* One group of any convolution, at two or three cycles a term. It serves layers whose tensors have offsets,
 * and so stays in flash. dlq_vector.h has the contract. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"
#include "dlq_windows_pie.h"

/* Offsets in dlq_any_block. */
#define TAIL 4
#define FIRST_TWO 8
#define SHORTCUT 12
#define EXTRA_WEIGHTS 16
#define SHORTCUT_STEP 20
#define EARLY_SHIFT 24
#define LATE_SHIFT 28

#define other a0
#define block a2
#define x a3
#define w a4
#define out a5
#define run a6
#define shift a7
#define tail a8
#define offset a9
#define step a10
#define row a11
#define rows_left a12
#define count a13
#define shortcut a14
#define pixels a15

#define weights q1
#define bias_high q3
#define unit q4

.macro load_input vector
.if mixes
    ee.vldbc.16.xp \vector, x, step
.else
    ee.vld.128.xp \vector, x, step
.endif
.endm

.macro add_term inputs, from=w
    ee.vmulas.s16.qacc.ld.ip weights, \from, 16, \inputs, weights
.endm

.macro add_shortcut
    l32i x, block, EXTRA_WEIGHTS
    l32i count, block, SHORTCUT_STEP
    ee.vld.128.ip q0, shortcut, 0
    ee.vld.128.ip weights, x, 0
    addx2 shortcut, count, shortcut
    ee.vmulas.s16.qacc q0, weights
.endm

.macro any_block name, does_mix
.set mixes, \does_mix
function \name, 32, text, may_repeat=1
    l32i run, block, 0
    l32i tail, block, TAIL
    store_bias_unit w, x
    ee.vldbc.16 unit, w
    load_vector_limits CLAMP, run, LOW, x
    addi x, tail, 16
    ee.vld.128.ip bias_high, x, 0
    find_shifts shift, tail, 32
    l32i offset, run, OFFSET
    l32i pixels, run, PIXEL_COUNT
    l32i out, run, OUTPUT
.if mixes
    l32i shortcut, block, SHORTCUT
    movi step, 2
.else
    l32i step, run, COLUMN_STEP
    slli step, step, 1
.endif
1:  ee.ldqa.s16.128.ip tail, 0
    l32i other, run, FIRST_TAP
    l32i w, run, BLOCKS
    l32i rows_left, run, ROW_COUNT
    ee.vmulas.s16.qacc bias_high, unit
    slli other, other, 4
    add w, w, other
    mov row, run
.if mixes
    beqz shortcut, 7f
    l32i x, block, LATE_SHIFT
    bnez x, 7f
    add_shortcut
    l32i x, block, EARLY_SHIFT
    ee.srcmb.s16.qacc q0, x, 0
7:  l32i other, block, FIRST_TWO
.endif
2:  l32i x, row, ROWS
    l32i count, run, COLUMN_COUNT
    addi row, row, 4
    addx2 x, offset, x
    load_input q0
.if mixes
    beqz other, 3f
    ee.vld.128.ip weights, other, 16
    load_input q2
    add_term q0, other
    load_input q0
    ee.vmulas.s16.qacc q2, weights
    addi w, w, 32
    addi count, count, -2
.endif
3:  ee.vld.128.ip weights, w, 16
    addi count, count, -1
.if mixes
    bbci count, 0, 4f
    add_term q0
    load_input q0
4:  srli count, count, 1
    repeat count, may_be_none=1
    load_input q2
    add_term q0
    load_input q0
    add_term q2
    end_repeat
.else
    repeat count, may_be_none=1
    add_term q0
    load_input q0
    end_repeat
.endif
    l32i other, run, KERNEL_X
    l32i count, run, COLUMN_COUNT
    ee.vmulas.s16.qacc q0, weights
    addi rows_left, rows_left, -1
    sub other, other, count
    slli other, other, 4
    add w, w, other
.if mixes
    movi other, 0
.endif
    bnez rows_left, 2b
.if mixes
    l32i x, block, LATE_SHIFT
    beqz x, 5f
    ee.srcmb.s16.qacc q0, x, 0
    add_shortcut
.endif
5:  fetch_shifts q0, shift
    l32i x, run, PIXEL_STEP
    l32i count, run, OUTPUT_STEP
    shift_block q0, shift
    add offset, offset, x
    addi pixels, pixels, -1
    clamp_outputs CLAMP, q0
    ee.vst.128.ip q0, out, 0
    addx2 out, count, out
    bnez pixels, 1b
    leave
.endm

any_block dlq_any_windows_pie, does_mix=0
any_block dlq_any_patches_pie, does_mix=1

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
