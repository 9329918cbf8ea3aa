/* Depthwise convolution for eight channels at a time. dlq_vector.h has the contract.
 *
 * Each product loads the next tap's inputs, and the next instruction loads a later tap's weights:
 * two cycles for eight products. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"
#include "dlq_windows_pie.h"

#define scratch a0
#define windows a2
#define w a3
#define out a4
#define out_step a5
#define column_step a6
#define shift a7
#define group a8 /* the bytes of the groups before this one */
#define next_pixel a9 /* from a row's last tap to its first for the next pixel */
#define groups_end a10

#define inputs q0
#define even q1
#define odd q2
#define bias_high q3
#define unit q4
#define outputs q5

#define ROW_POINTERS a11, a12, a13, a14, a15

/* Multiplies the inputs of tap \number, and loads those of the next. */
.macro product number, rows, columns
.set coming, (\number + 1) % (\rows * \columns)
.set line, 0
.irp pointer, ROW_POINTERS
.if coming / \columns == line
.if coming % \columns == \columns - 1
    multiply_loading \number, \pointer, next_pixel
.else
    multiply_loading \number, \pointer, column_step
.endif
.endif
.set line, line + 1
.endr
.endm

.macro find_rows rows
.irp is_loaded, 0, 1
.set line, 0
.irp pointer, ROW_POINTERS
.if line < \rows && \is_loaded
    add \pointer, \pointer, scratch
.elseif line < \rows
    l32i \pointer, windows, ROWS + 4 * line
.endif
.set line, line + 1
.endr
.if !\is_loaded
    add out, out, group
.endif
.endr
.endm

.macro multiply_loading number, pointer, step
.if \number % 2
    ee.vmulas.s16.qacc.ld.xp inputs, \pointer, \step, inputs, odd
.else
    ee.vmulas.s16.qacc.ld.xp inputs, \pointer, \step, inputs, even
.endif
.endm

/* The number of taps is odd. */
.macro whole_windows name, form, rows, columns
.set taps, \rows * \columns
function \name, 64, may_repeat=1
    store_bias_unit w, scratch
    ee.vldbc.16 unit, w
    load_vector_limits \form, windows, LOW, scratch
    l32i column_step, windows, COLUMN_STEP
    l32i next_pixel, windows, PIXEL_STEP
    l32i out_step, windows, OUTPUT_STEP
    l32i groups_end, windows, GROUP_COUNT
    l32i w, windows, BLOCKS
    ee.zero.q outputs
    slli column_step, column_step, 1
    slli next_pixel, next_pixel, 1
.rept \columns - 1
    sub next_pixel, next_pixel, column_step
.endr
    slli out_step, out_step, 1
    slli groups_end, groups_end, 4
    movi group, 0
1:  l32i scratch, windows, OFFSET
    l32i out, windows, OUTPUT
    addx2 scratch, scratch, group
    find_rows \rows
    ee.vld.128.ip even, w, 16
    ee.vld.128.ip odd, w, 16 * taps
    find_shifts shift, w, 16
    ee.vld.128.ip bias_high, w, -16
    l32i scratch, windows, PIXEL_COUNT
    ee.vld.128.xp inputs, a11, column_step
    ee.ldqa.s16.128.ip w, 32 - 16 * taps
    repeat_moving scratch, out, out_step
    multiply_fetching_shifts bias_high, unit, outputs, shift
.set tap, 0
.rept taps
    product tap, \rows, \columns
.if tap == taps - 1
    ee.vld.128.ip even, w, 16 * taps
.elseif tap == taps - 2
    ee.vld.128.ip odd, w, -16
.elseif tap == taps - 3
    ee.vld.128.ip even, w, 32 - 16 * taps
.elseif tap % 2
    load_watching odd, w, \form, outputs, tap
.else
    load_watching even, w, \form, outputs, tap
.endif
.set tap, tap + 1
.endr
    shift_block outputs, shift
    ee.ldqa.s16.128.ip w, 32 - 16 * taps
    clamp_outputs \form, outputs
    watch_outputs \form, outputs, (taps-3)
    ee.vst.128.xp outputs, out, out_step
    end_moving out
    addi group, group, 16
    movi scratch, 16 * (taps + DLQ_BLOCK_TAIL - 2)
    add w, w, scratch
    bne group, groups_end, 1b
    watch_last_outputs \form, outputs
    leave_watching_lanes \form, windows, WATCH
.endm

whole_windows dlq_windows_1x3_clamp_pie, CLAMP, 1, 3
whole_windows dlq_windows_1x3_relu_pie, RELU, 1, 3
whole_windows dlq_windows_1x3_open_pie, OPEN, 1, 3
whole_windows dlq_windows_1x5_clamp_pie, CLAMP, 1, 5
whole_windows dlq_windows_1x5_relu_pie, RELU, 1, 5
whole_windows dlq_windows_1x5_open_pie, OPEN, 1, 5
whole_windows dlq_windows_3x3_clamp_pie, CLAMP, 3, 3
whole_windows dlq_windows_3x3_relu_pie, RELU, 3, 3
whole_windows dlq_windows_3x3_open_pie, OPEN, 3, 3
whole_windows dlq_windows_5x5_clamp_pie, CLAMP, 5, 5
whole_windows dlq_windows_5x5_relu_pie, RELU, 5, 5
whole_windows dlq_windows_5x5_open_pie, OPEN, 5, 5

/* Any taps. */

#define row a9
#define rows_end a10
#define row_count a10
#define x a11
#define offset a12
#define more_columns a13
#define w_skip a14
#define bias a15

/* The frame. */
#define FIRST_WEIGHT 8 /* from the bias */
#define OUT_END 12

#define lowest q2
#define spare q3
#define highest q5

/* The inner loop runs along a row. */
.macro long_rows
1:
    add x, x, offset
    ee.vld.128.xp inputs, x, column_step
    ee.vld.128.ip even, w, 16
    repeat more_columns, may_be_none=1
    ee.vmulas.s16.qacc.ld.xp inputs, x, column_step, inputs, even
    ee.vld.128.ip even, w, 16
    end_repeat
    l32i x, row, ROWS + 4
    addi row, row, 4
    ee.vmulas.s16.qacc inputs, even
    add w, w, w_skip
    bne row, rows_end, 1b
.endm

/* The inner loop runs over the rows. Each loads its weights two steps ahead. */
.macro short_rows columns
    repeat row_count
    add x, x, offset
    ee.vld.128.xp inputs, x, column_step
    ee.vld.128.ip even, w, 16
.set tap, 0
.rept \columns - 1
.if tap % 2
    ee.vld.128.ip even, w, 16
    ee.vmulas.s16.qacc.ld.xp inputs, x, column_step, inputs, spare
.else
    ee.vld.128.ip spare, w, 16
    ee.vmulas.s16.qacc.ld.xp inputs, x, column_step, inputs, even
.endif
.set tap, tap + 1
.endr
    l32i x, row, ROWS + 4
.if tap % 2
    ee.vmulas.s16.qacc inputs, spare
.else
    ee.vmulas.s16.qacc inputs, even
.endif
    addi row, row, 4
    add w, w, w_skip
    end_repeat
.endm

/* For that many columns, or with 0 for any number. */
.macro part_windows columns
.if \columns
    l32i row_count, windows, ROW_COUNT
.endif
5:
    l32i x, windows, PIXEL_COUNT
    l32i out, windows, OUTPUT
    l32i offset, windows, OFFSET
    mull x, x, out_step
    find_shifts shift, bias, 32
    add out, out, group
    addx2 offset, offset, group
    add x, x, out
    s32i x, sp, OUT_END
6:
    l32i w, sp, FIRST_WEIGHT
    l32i x, windows, ROWS
    ee.ldqa.s16.128.ip bias, 16
    ee.vld.128.ip spare, bias, -16
    add w, w, bias
    ee.vmulas.s16.qacc spare, unit
    mov row, windows
.if \columns
    short_rows \columns
.else
    long_rows
.endif
    fetch_shifts inputs, shift
    l32i x, windows, PIXEL_STEP
    shift_block inputs, shift
    l32i scratch, sp, OUT_END
    clamp_outputs CLAMP, inputs
    ee.vmin.s16 lowest, lowest, inputs
    ee.vmax.s16 highest, highest, inputs
    ee.vst.128.xp inputs, out, out_step
    addx2 offset, x, offset
    bne out, scratch, 6b

    l32i x, windows, TAP_COUNT
    l32i scratch, windows, GROUP_COUNT
    addi x, x, DLQ_BLOCK_TAIL
    slli x, x, 4
    add bias, bias, x
    addi group, group, 16
    slli scratch, scratch, 4
    bne group, scratch, 5b
.endm

/* One pixel at the left or right edge of a 3x3 filter. The loop over the groups keeps its pointers,
 * which is worth its bytes on the P4. */
.macro edge_pixel rows
    l32i x, windows, TAP_COUNT
    l32i scratch, windows, OFFSET
    l32i out, windows, OUTPUT
    l32i rows_end, windows, GROUP_COUNT
    addi group, x, DLQ_BLOCK_TAIL
    slli group, group, 4
    slli rows_end, rows_end, 4
    add rows_end, rows_end, out
    add w, w, bias
    addi w_skip, w_skip, 16
    mov out_step, group
.set line, 0
.irp pointer, x, row, offset
.if line < \rows
    l32i \pointer, windows, ROWS + 4 * line
    sub out_step, out_step, w_skip
    addi out_step, out_step, -16
    addx2 \pointer, scratch, \pointer
.endif
.set line, line + 1
.endr
    movi more_columns, 16
    sub more_columns, more_columns, column_step
7:  find_shifts shift, bias, 32
    ee.ldqa.s16.128.ip bias, 16
    ee.vld.128.ip spare, bias, -16
    ee.vld.128.xp inputs, x, column_step
    ee.vld.128.ip even, w, 16
    ee.vmulas.s16.qacc spare, unit
.set line, 0
.irp pointer, x, row, offset
.if line < \rows
.if line
    ee.vmulas.s16.qacc.ld.xp inputs, \pointer, column_step, inputs, spare
    ee.vld.128.ip even, w, 16
.endif
    ee.vld.128.xp spare, w, w_skip
    ee.vmulas.s16.qacc.ld.xp inputs, \pointer, more_columns, inputs, even
.endif
.set line, line + 1
.endr
    add w, w, out_step
    ee.vmulas.s16.qacc inputs, spare
    fetch_shifts inputs, shift
    add bias, bias, group
    shift_block inputs, shift
    clamp_outputs CLAMP, inputs
    ee.vmin.s16 lowest, lowest, inputs
    ee.vmax.s16 highest, highest, inputs
    ee.vst.128.ip inputs, out, 16
    bne out, rows_end, 7b
    j 20f
.endm

.macro any_windows name, counts:vararg
function \name, 64, may_repeat=1
    store_bias_unit w, scratch
    ee.vldbc.16 unit, w
    load_vector_limits CLAMP, windows, LOW, scratch
    ee.zero.q lowest
    ee.zero.q highest
    l32i column_step, windows, COLUMN_STEP
    l32i out_step, windows, OUTPUT_STEP
    l32i more_columns, windows, COLUMN_COUNT
    l32i w_skip, windows, KERNEL_X
    l32i rows_end, windows, ROW_COUNT
    l32i x, windows, TAP_COUNT
    l32i w, windows, FIRST_TAP
    l32i bias, windows, BLOCKS
    slli column_step, column_step, 1
    slli out_step, out_step, 1
    sub w_skip, w_skip, more_columns
    slli w_skip, w_skip, 4
    addi more_columns, more_columns, -1
    addx4 rows_end, rows_end, windows
    sub w, w, x
    slli w, w, 4
    s32i w, sp, FIRST_WEIGHT
    slli x, x, 4
    add bias, bias, x
    movi group, 0
#ifdef __riscv
    l32i x, windows, PIXEL_COUNT
    l32i row, windows, ROW_COUNT
    bne x, more_columns, 9f
    addi x, x, -1
    bnez x, 9f
    beqi row, 3, 8f
    addi row, row, -2
    bnez row, 9f
    edge_pixel 2
8:  edge_pixel 3
9:
#endif
.irp columns, \counts
    beqi more_columns, \columns - 1, .L\name\()_\columns
.endr
    part_windows 0
.irp columns, \counts
    j 20f
.L\name\()_\columns:
    part_windows \columns
.endr
20: l32i a3, windows, WATCH
    leave_if_lanes_watched lowest, highest
.endm

any_windows dlq_narrow_windows_pie, 2, 3
any_windows dlq_windows_pie, 2, 3, 4, 5

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
