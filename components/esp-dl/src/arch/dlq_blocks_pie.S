/* Dot products for eight channels at a time. dlq_vector.h has the contract.
 *
 * Each step multiplies a vector of weights by one lane of the inputs, and loads the weights of the
 * step after next. Eight steps need nine loads, which sets the speed: 9/64 cycles a product. A
 * block's first two vectors come last, so that its last steps load them for the next pixel. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_steps_pie.h"

/* Offsets in dlq_dots. */
#define INPUT 0
#define WEIGHTS 4
#define OUTPUT 12
#define LENGTH 16
#define PIXEL_COUNT 20
#define CHANNEL_COUNT 24
#define INPUT_STEP 28
#define OUTPUT_STEP 32
#define LOW 36
#define WATCH 44
#define EXTRA_WEIGHTS 56
#define SHORTCUT 60
#define SHORTCUT_STEP 64

#define unit_at a0
#define dots a2
#define out a5
#define x_skip a6
#define out_step a7
#define shift a8
#define pixels a9 /* their number, or the bytes that their outputs span */
#define out_end a10
#define last_start a11
#define x_start a12
#define out_start a13
#define rewind a14
#define chunks a15

.macro begin name, form
function \name, 64, may_repeat=1
    store_bias_unit unit_at, x
    l32i chunks, dots, LENGTH
    l32i x_skip, dots, INPUT_STEP
    l32i out_step, dots, OUTPUT_STEP
    l32i last_start, dots, CHANNEL_COUNT
    l32i w, dots, WEIGHTS
    l32i x_start, dots, INPUT
    l32i out_start, dots, OUTPUT
    l32i pixels, dots, PIXEL_COUNT
    load_vector_limits \form, dots, LOW, x
    sub x_skip, x_skip, chunks
    slli x_skip, x_skip, 1
    slli out_step, out_step, 1
    addx2 last_start, last_start, out_start
    slli rewind, chunks, 4
    neg rewind, rewind
    srli chunks, chunks, 3
    addi w, w, -32
.endm

/* A loop with a shortcut keeps two of those in its frame, and reads `unit` only once. */
#define extra_weights unit_at
#define shortcut last_start
#define shortcut_step x_start
#define LAST_START 8
#define X_START 12
#define NEXT_SHORTCUT 32

.macro begin_aligned name, form, has_shortcut
.set shortcuts, \has_shortcut
    begin \name, \form
    ee.vldbc.16 unit, unit_at
    ee.zero.q outputs
.if shortcuts
    s32i last_start, sp, LAST_START
    s32i x_start, sp, X_START
    l32i shortcut_step, dots, SHORTCUT_STEP
    l32i shortcut, dots, SHORTCUT
    l32i extra_weights, dots, EXTRA_WEIGHTS
    slli shortcut_step, shortcut_step, 1
.endif
.endm

/* Here w is two vectors before a block. It ends at the block's low bias. */
.macro begin_group shortcuts=0
    sub w, w, rewind
    ee.vld.128.ip even, w, 16
    ee.vld.128.ip odd, w, 32
    find_shifts shift, w, 16
    ee.vld.128.ip bias_high, w, -16
.if \shortcuts
    addi x, shortcut, 16
    s32i x, sp, NEXT_SHORTCUT
    l32i x, sp, X_START
.else
    mov x, x_start
.endif
    mov out, out_start
    addi out_start, out_start, 16
.endm

.macro begin_pixel
    ee.ldqa.s16.128.xp w, rewind
    ee.vmulas.s16.qacc.ld.ip inputs, x, 16, bias_high, unit
.endm

.macro end_pixel form, watches_done
    steps 0, 1, 2, 3, 4, 5, 6, 7
.if shortcuts
    ee.vld.128.xp outputs, shortcut, shortcut_step
    ee.vld.128.ip inputs, extra_weights, 0
.else
    fetch_shifts outputs, shift
.endif
    add x, x, x_skip /* where the shift would stall */
.if shortcuts
    multiply_fetching_shifts outputs, inputs, outputs, shift
.endif
    shift_block outputs, shift
    begin_pixel
    clamp_outputs \form, outputs
    watch_outputs \form, outputs, \watches_done
    ee.vst.128.xp outputs, out, out_step
.endm

.macro end_aligned form
    sub w, w, rewind
.if shortcuts
    l32i x, sp, LAST_START
    l32i shortcut, sp, NEXT_SHORTCUT
    addi extra_weights, extra_weights, 16
    addi w, w, 16
    bne out_start, x, 1b
.else
    addi w, w, 16
    bne out_start, last_start, 1b
.endif
    watch_last_outputs \form, outputs
    leave_watching_lanes \form, dots, WATCH
.endm

/* The inner loop runs over pixels. */
.macro short_blocks name, form, length, has_shortcut=0
    begin_aligned \name, \form, \has_shortcut
1:  begin_group shortcuts
    begin_pixel
    repeat_moving pixels, out, out_step
.set number, 0
.rept \length / 8 - 1
    chunk \form, number
.set number, number + 1
.endr
    end_pixel \form, number
    end_moving out
    end_aligned \form
.endm

/* The inner loop runs over the sum, of 16 terms or more. */
.macro long_blocks name, form, has_shortcut=0
    begin_aligned \name, \form, \has_shortcut
    mull pixels, pixels, out_step
    addi chunks, chunks, -1
    prepare_long_repeat chunks, CHUNK_SIZE
1:  begin_group shortcuts
    begin_pixel
    add out_end, out, pixels
2:  long_repeat chunks, x, CHUNK_SIZE, chunk \form, 0
    end_pixel \form, 1
    bne out, out_end, 2b
    end_aligned \form
.endm

/* Two aligned vectors hold each eight inputs. They take the registers of `unit` and `outputs`. */
#define behind q4
#define ahead q5

.macro unaligned_chunk
    ee.src.q.qup inputs, behind, ahead
    ee.ld.128.usar.ip ahead, x, 16
    steps 0, 1, 2, 3, 4, 5, 6, 7
.endm

.macro unaligned_blocks name, form
    begin \name, \form
    mull pixels, pixels, out_step
    addi x_skip, x_skip, -32
    prepare_long_repeat chunks, 10
1:  begin_group
    add out_end, out, pixels
2:  ee.vldbc.16 inputs, unit_at
    ee.ld.128.usar.ip behind, x, 16
    ee.ld.128.usar.ip ahead, x, 16
    ee.ldqa.s16.128.xp w, rewind
    ee.vmulas.s16.qacc bias_high, inputs
    long_repeat chunks, x, 10, unaligned_chunk
    fetch_shifts inputs, shift
    add x, x, x_skip
    shift_block inputs, shift
    clamp_outputs \form, inputs
    watch_outputs \form, inputs
    ee.vst.128.xp inputs, out, out_step
    bne out, out_end, 2b
    addi w, w, 16
    bne out_start, last_start, 1b
    leave_watching_lanes \form, dots, WATCH
.endm

/* A first layer has few channels, so its window is a few short runs, one in each row. */
#define PLANE_STEP 48
#define row_step a15

.macro term lane
.if terms % 2
    ee.vsmulas.s16.qacc.ld.incp odd, w, odd, inputs, \lane
.else
    ee.vsmulas.s16.qacc.ld.incp even, w, even, inputs, \lane
.endif
.set terms, terms + 1
.endm

.macro first_terms count
.irp lane, 0, 1, 2, 3, 4, 5, 6, 7
.if \lane < \count
    term \lane
.endif
.endr
.endm

/* Two aligned vectors hold any 9 inputs, and three any 17. */
.macro load_run run, step
    ee.ld.128.usar.ip behind, x, 16
.if \run > 9
    ee.ld.128.usar.ip ahead, x, 16
.else
    ee.ld.128.usar.xp ahead, x, \step
.endif
.endm

.macro row_blocks name, form, rows, run
    begin \name, \form
    l32i row_step, dots, PLANE_STEP
    l32i x_skip, dots, INPUT_STEP
    mull pixels, pixels, out_step
.rept \rows - 1
    sub x_skip, x_skip, row_step
.endr
    slli row_step, row_step, 1
    slli x_skip, x_skip, 1
    addi row_step, row_step, -16 * ((\run + 6) / 8)
    addi x_skip, x_skip, -16 * ((\run + 6) / 8)
1:  begin_group
    add out_end, out, pixels
    ee.vldbc.16 inputs, unit_at
2:
.set terms, 0
    load_run \run, row_step
    ee.ldqa.s16.128.xp w, rewind
    ee.vmulas.s16.qacc bias_high, inputs
.rept \rows - 2
    one_run \run, row_step, row_step
.endr
    one_run \run, row_step, x_skip
    one_run \run, x_skip
    fetch_shifts outputs, shift
    term 0 /* of zeros, to make their number even */
    shift_block outputs, shift
    ee.vldbc.16 inputs, unit_at
    clamp_outputs \form, outputs
    watch_outputs \form, outputs
    ee.vst.128.xp outputs, out, out_step
    bne out, out_end, 2b
    addi w, w, 16
    bne out_start, last_start, 1b
    leave_watching_lanes \form, dots, WATCH
.endm

/* The next run is loaded before this one's last terms, which fill the wait. */
.macro one_run run, step, next_step
    ee.src.q.qup inputs, behind, ahead
.if \run > 9
    ee.ld.128.usar.xp ahead, x, \step
.endif
.if \run > 8
    first_terms 8
    ee.src.q inputs, behind, ahead
.endif
.ifnb \next_step
    load_run \run, \next_step
.endif
    first_terms ((\run - 1) % 8 + 1)
.endm

short_blocks dlq_blocks_8_clamp_pie, CLAMP, 8
short_blocks dlq_blocks_8_relu_pie, RELU, 8
short_blocks dlq_blocks_8_open_pie, OPEN, 8
short_blocks dlq_blocks_16_clamp_pie, CLAMP, 16
short_blocks dlq_blocks_16_relu_pie, RELU, 16
short_blocks dlq_blocks_16_open_pie, OPEN, 16
short_blocks dlq_blocks_24_clamp_pie, CLAMP, 24
short_blocks dlq_blocks_24_relu_pie, RELU, 24
short_blocks dlq_blocks_24_open_pie, OPEN, 24
short_blocks dlq_blocks_32_clamp_pie, CLAMP, 32
short_blocks dlq_blocks_32_relu_pie, RELU, 32
short_blocks dlq_blocks_32_open_pie, OPEN, 32
short_blocks dlq_blocks_40_clamp_pie, CLAMP, 40
short_blocks dlq_blocks_40_relu_pie, RELU, 40
short_blocks dlq_blocks_40_open_pie, OPEN, 40
short_blocks dlq_blocks_48_clamp_pie, CLAMP, 48
short_blocks dlq_blocks_48_relu_pie, RELU, 48
short_blocks dlq_blocks_48_open_pie, OPEN, 48
short_blocks dlq_blocks_64_clamp_pie, CLAMP, 64
short_blocks dlq_blocks_64_relu_pie, RELU, 64
short_blocks dlq_blocks_64_open_pie, OPEN, 64
long_blocks dlq_blocks_long_clamp_pie, CLAMP
long_blocks dlq_blocks_long_relu_pie, RELU
long_blocks dlq_blocks_long_open_pie, OPEN
short_blocks dlq_blocks_shortcut_16_clamp_pie, CLAMP, 16, has_shortcut=1
short_blocks dlq_blocks_shortcut_16_relu_pie, RELU, 16, has_shortcut=1
short_blocks dlq_blocks_shortcut_16_open_pie, OPEN, 16, has_shortcut=1
short_blocks dlq_blocks_shortcut_24_clamp_pie, CLAMP, 24, has_shortcut=1
short_blocks dlq_blocks_shortcut_24_relu_pie, RELU, 24, has_shortcut=1
short_blocks dlq_blocks_shortcut_24_open_pie, OPEN, 24, has_shortcut=1
short_blocks dlq_blocks_shortcut_32_clamp_pie, CLAMP, 32, has_shortcut=1
short_blocks dlq_blocks_shortcut_32_relu_pie, RELU, 32, has_shortcut=1
short_blocks dlq_blocks_shortcut_32_open_pie, OPEN, 32, has_shortcut=1
long_blocks dlq_blocks_shortcut_long_clamp_pie, CLAMP, has_shortcut=1
long_blocks dlq_blocks_shortcut_long_relu_pie, RELU, has_shortcut=1
long_blocks dlq_blocks_shortcut_long_open_pie, OPEN, has_shortcut=1
unaligned_blocks dlq_blocks_unaligned_clamp_pie, CLAMP
unaligned_blocks dlq_blocks_unaligned_relu_pie, RELU
unaligned_blocks dlq_blocks_unaligned_open_pie, OPEN
row_blocks dlq_blocks_3x3x1_clamp_pie, CLAMP, 3, 3
row_blocks dlq_blocks_3x3x1_relu_pie, RELU, 3, 3
row_blocks dlq_blocks_3x3x1_open_pie, OPEN, 3, 3
row_blocks dlq_blocks_3x3x3_clamp_pie, CLAMP, 3, 9
row_blocks dlq_blocks_3x3x3_relu_pie, RELU, 3, 9
row_blocks dlq_blocks_3x3x3_open_pie, OPEN, 3, 9
row_blocks dlq_blocks_5x5x1_clamp_pie, CLAMP, 5, 5
row_blocks dlq_blocks_5x5x1_relu_pie, RELU, 5, 5
row_blocks dlq_blocks_5x5x1_open_pie, OPEN, 5, 5
row_blocks dlq_blocks_5x5x3_clamp_pie, CLAMP, 5, 15
row_blocks dlq_blocks_5x5x3_relu_pie, RELU, 5, 15
row_blocks dlq_blocks_5x5x3_open_pie, OPEN, 5, 15

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
