/* Convolution on inputs where they lie, which skips the padding. dlq_vector.h has the contract.
 *
 * Each row of a window costs 11 cycles, so this suits many channels on a small map. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_steps_pie.h"
#include "dlq_windows_pie.h"

#define first_weights a0
#define windows a2
#define out a5
#define out_step a6
#define shift a7
#define tail a8
#define offset a9
#define pixel_step a10
#define row a11
#define rows_end a12
#define chunks a13
#define w_skip a14
#define pixels a15

/* The frame. */
#define NEXT_OUTPUT 8
#define OUTPUTS_END 12

.macro patches name, form
function \name, 64, may_repeat=1
    store_bias_unit w, x
    ee.vldbc.16 unit, w
    load_vector_limits \form, windows, LOW, x
    l32i chunks, windows, COLUMN_COUNT
    l32i w_skip, windows, KERNEL_X
    l32i rows_end, windows, ROW_COUNT
    l32i pixel_step, windows, PIXEL_STEP
    l32i out_step, windows, OUTPUT_STEP
    l32i out, windows, OUTPUT
    l32i x, windows, GROUP_COUNT
    l32i w, windows, BLOCKS
    l32i first_weights, windows, FIRST_TAP
    l32i tail, windows, TAP_COUNT
    sub w_skip, w_skip, chunks
    addi w_skip, w_skip, -2
    slli w_skip, w_skip, 4
    srli chunks, chunks, 3
    prepare_long_repeat chunks, CHUNK_SIZE
    addx4 rows_end, rows_end, windows
    slli out_step, out_step, 1
    slli x, x, 4
    add x, x, out
    s32i x, sp, OUTPUTS_END
    slli first_weights, first_weights, 4
    add first_weights, first_weights, w
    slli tail, tail, 4
    add tail, tail, w
1:  addi x, out, 16
    s32i x, sp, NEXT_OUTPUT
    addi x, tail, 16
    ee.vld.128.ip bias_high, x, 0
    find_shifts shift, tail, 32
    l32i offset, windows, OFFSET
    l32i pixels, windows, PIXEL_COUNT
2:  ee.ldqa.s16.128.ip tail, 0
    mov w, first_weights
    mov row, windows
    multiply_fetching_shifts bias_high, unit, outputs, shift
3:  l32i x, row, ROWS
    ee.vld.128.ip even, w, 16
    addx2 x, offset, x
    ee.vld.128.ip inputs, x, 16
    ee.vld.128.ip odd, w, 16
    addi row, row, 4
    long_repeat chunks, x, CHUNK_SIZE, chunk CLAMP, 0
    add w, w, w_skip
    bne row, rows_end, 3b
    shift_block outputs, shift
    add offset, offset, pixel_step
    addi pixels, pixels, -1
    clamp_outputs \form, outputs
    watch_outputs \form, outputs
    ee.vst.128.xp outputs, out, out_step
    bnez pixels, 2b

    l32i x, windows, TAP_COUNT
    l32i out, sp, NEXT_OUTPUT
    l32i w, sp, OUTPUTS_END
    addi x, x, DLQ_BLOCK_TAIL
    slli x, x, 4
    add first_weights, first_weights, x
    add tail, tail, x
    bne out, w, 1b
    leave_watching_lanes \form, windows, WATCH
.endm

patches dlq_patches_clamp_pie, CLAMP
patches dlq_patches_relu_pie, RELU
patches dlq_patches_open_pie, OPEN

/* ---- dlq_chunk_dots_pie(input, weights, count, sums) ---- */

function dlq_chunk_dots_pie, 32, text, is_small=1
    srli a6, a4, 3
    mov w, a3
    mov x, a2
    ee.zero.qacc
    ee.vld.128.ip even, w, 16
    ee.vld.128.ip inputs, x, 16
    ee.vld.128.ip odd, w, 16
    repeat_moving a6, x, 16
    chunk CLAMP, 0
    end_moving x
    move_sums st, a5
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
