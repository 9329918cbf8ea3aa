/* Elementwise operations and pools without the vector unit. dlq_arch.h has the contracts.
 *
 * Two values are in flight at a time, so that each fills the other's stalls. A compiler sets the
 * shift again for every value, and runs out of registers. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_HOME text /* these read no weights */
#include "dlq_xtensa.h"

#define even a12
#define even_b a13
#define odd a14
#define odd_b a15

/* Offsets in dlq_pairs. */
#define A 0
#define B 4
#define OUTPUT 8
#define GROUP_COUNT 12
#define RUN_COUNT 16
#define B_STEP 20
#define A_SCALE 24
#define B_SCALE 28
#define SHIFT 32
#define LOW 36
#define HIGH 40

#define half a0
#define pairs a2
#define first a3
#define second a4 /* a group behind, so that it can move on in mid-group */
#define out a5
#define low a6 /* in the open form, the lowest output so far */
#define high a7
#define highest a8
#define first_scale a9
#define second_scale a10
#define runs a11

.macro round_both
    add even, even, half
    add odd, odd, half
    sra even, even
    sra odd, odd
.endm

.macro plain_sums filler:vararg
    add even, even, even_b
    \filler
    add odd, odd, odd_b
.endm

.macro scaled_sums filler:vararg
    mull even, even, first_scale
    mull even_b, even_b, second_scale
    mull odd, odd, first_scale
    mull odd_b, odd_b, second_scale
    \filler
    add even, even, even_b
    add odd, odd, odd_b
    round_both
.endm

.macro products filler:vararg
    mull even, even, even_b
    \filler
    mull odd, odd, odd_b
    add even, even, half
    sra even, even
    add odd, odd, half
    sra odd, odd
.endm

.macro slopes filler:vararg
    mull even_b, even, even_b
    \filler
    mull odd_b, odd, odd_b
    addmi even_b, even_b, 1 << 14
    addmi odd_b, odd_b, 1 << 14
    srai even_b, even_b, 15
    srai odd_b, odd_b, 15
    movltz even, even_b, even
    movltz odd, odd_b, odd
.endm

.macro store_value form, value, offset
.if \form == OPEN
    clamps \value, \value, 15
    min low, low, \value
.elseif \form == CLAMP
    max \value, \value, low
    min \value, \value, high
.endif
.if \form != UNCLAMPED
    max highest, highest, \value
.endif
    s16i \value, out, \offset
.endm

.macro two_values operation, form, offset, second_offset, filler:vararg
    l16si even, first, \offset
    l16si even_b, second, \second_offset
    l16si odd, first, \offset + 2
    l16si odd_b, second, \second_offset + 2
    \operation \filler
    store_value \form, even, \offset
    store_value \form, odd, \offset + 2
.endm

.macro pairs_loop name, operation, form
function \name, 32
    l32i even, pairs, SHIFT
    l32i first, pairs, A
    l32i second, pairs, B
    l32i out, pairs, OUTPUT
    l32i runs, pairs, RUN_COUNT
    l32i first_scale, pairs, A_SCALE
    l32i second_scale, pairs, B_SCALE
    l32i high, pairs, HIGH
.if \form == CLAMP
    l32i low, pairs, LOW
.else
    movi low, 0
.endif
    movi highest, 0
    movi half, 1
    ssl even
    sll half, half
    srli half, half, 1
    ssr even
.L\name\()_run:
    l32i even, pairs, GROUP_COUNT
    addi second, second, -8
    s32i second, sp, 4
    loop even, .L\name\()_next_run
    two_values \operation, \form, 0, 8, addi second, second, 8
    two_values \operation, \form, 4, 4, addi first, first, 8
    addi out, out, 8
.L\name\()_next_run:
    l32i second, sp, 4
    l32i even, pairs, B_STEP
    addi runs, runs, -1
    addi second, second, 8
    addx2 second, even, second
    bnez runs, .L\name\()_run
    mov a2, low
    mov a3, highest
    leave
.endm

pairs_loop dlq_add_plain_clamp_xtensa, plain_sums, CLAMP
pairs_loop dlq_add_plain_open_xtensa, plain_sums, OPEN
pairs_loop dlq_add_clamp_xtensa, scaled_sums, CLAMP
pairs_loop dlq_add_open_xtensa, scaled_sums, OPEN
pairs_loop dlq_multiply_clamp_xtensa, products, CLAMP
pairs_loop dlq_multiply_open_xtensa, products, OPEN
pairs_loop dlq_slopes_xtensa, slopes, UNCLAMPED

/* a2 is the input, a3 the output, a4 the count, a5 the values and a6 the shift. */
#define mask a7

/* From the indices in even_b and odd_b. */
.macro two_neighbours
    addx2 even_b, even_b, a5
    addx2 odd_b, odd_b, a5
    l16si a9, even_b, 0
    l16si even_b, even_b, 2
    l16si a10, odd_b, 0
    l16si odd_b, odd_b, 2
.endm

.macro interpolate_both offset
    and even, even, mask
    and odd, odd, mask
    sub even_b, even_b, a9
    sub odd_b, odd_b, a10
    mull even, even, even_b
    mull odd, odd, odd_b
    round_both
    add even, even, a9
    add odd, odd, a10
    s16i even, a3, \offset
    s16i odd, a3, \offset + 2
    max highest, highest, even
    max highest, highest, odd
.endm

.macro look_up_groups shift, two
    movi highest, 0
    movi mask, 1
    ssl \shift
    sll mask, mask
    srli half, mask, 1
    addi mask, mask, -1
    ssr \shift
    addi a3, a3, -8
    loopnez a4, 1f
    \two 0, addi a3, a3, 8
    \two 4, addi a2, a2, 8
1:  mov a2, highest
    leave
.endm

.macro two_even offset, filler:vararg
    l16si even, a2, \offset
    l16si odd, a2, \offset + 2
    \filler
    sra even_b, even
    sra odd_b, odd
    two_neighbours
    interpolate_both \offset
.endm

function dlq_even_table_xtensa, 32
    look_up_groups a6, two_even

/* The same registers, but a6 has the stretches. */
.macro two_stretched offset, filler:vararg
    l16si even, a2, \offset
    l16si odd, a2, \offset + 2
    \filler
    srai even_b, even, 9
    srai odd_b, odd, 9
    addx8 even_b, even_b, a6
    addx8 odd_b, odd_b, a6
    l32i a9, even_b, 0
    l32i a10, odd_b, 0
    l32i even_b, even_b, 4
    l32i odd_b, odd_b, 4
    mull even, even, a9
    mull odd, odd, a10
    add even, even, even_b
    add odd, odd, odd_b
    srli even_b, even, 15
    srli odd_b, odd, 15
    two_neighbours
    interpolate_both \offset
.endm

function dlq_stretched_table_xtensa, 32
    movi a9, 15
    look_up_groups a9, two_stretched

/* The hardware loop runs over pixels, and takes the same few channels of each. */

/* Offsets in dlq_maxima. */
#define MAXIMA 20
#define CHANNELS 24
#define PIXEL_COUNT 28
#define FIRST_STEP 32
#define STEP 36

#define done a0 /* channels */
#define maxima a2
#define to a8
#define first_step a9
#define step a10
#define to_step a11

.macro fold_in from, offset
    max even, even, even_b
    l16si even_b, \from, \offset
    max odd, odd, odd_b
    l16si odd_b, \from, \offset + 2
.endm

.macro two_maxima count, offset
    l16si even, a3, \offset
    l16si even_b, a4, \offset
    l16si odd, a3, \offset + 2
    l16si odd_b, a4, \offset + 2
    max even, even, even_b
    l16si even_b, a5, \offset
    max odd, odd, odd_b
    l16si odd_b, a5, \offset + 2
    fold_in a6, \offset
.if \count == 5
    fold_in a7, \offset
.endif
    max even, even, even_b
    s16i even, to, \offset
    max odd, odd, odd_b
    s16i odd, to, \offset + 2
.endm

.macro one_maximum
    l16si even, a3, 0
    l16si even_b, a4, 0
    l16si odd, a5, 0
    l16si odd_b, a6, 0
    max even, even, even_b
    l16si even_b, a7, 0
    max odd, odd, odd_b
    max even, even, odd
    max even, even, even_b
    s16i even, to, 0
.endm

/* Takes `width` channels at a time for as long as that many remain. */
.macro channels_of count, width
    j 3f
1:
.set offset, 0
.irp pointer, a3, a4, a5, a6, a7, to
    l32i \pointer, maxima, offset
.set offset, offset + 4
.endr
    l32i even, maxima, PIXEL_COUNT
.irp pointer, a3, a4, a5, a6, a7, to
    addx2 \pointer, done, \pointer
.endr
    loop even, 2f
.if \width == 1
    one_maximum
.else
.set offset, 0
.rept \width / 2
    two_maxima \count, offset
.set offset, offset + 4
.endr
.endif
    add a3, a3, first_step
    add a4, a4, step
    add a5, a5, step
    add a6, a6, step
.if \count == 5 || \width == 1
    add a7, a7, step
.endif
    add to, to, to_step
2:  addi done, done, \width
3:  slli even, done, 1
    sub even, to_step, even
    bgei even, 2 * \width, 1b
.endm

.macro maxima_loop name, count
function \name, 32
    l32i first_step, maxima, FIRST_STEP
    l32i step, maxima, STEP
    l32i to_step, maxima, CHANNELS
    movi done, 0
    slli first_step, first_step, 1
    slli step, step, 1
    slli to_step, to_step, 1
.if \count == 4
    channels_of \count, 8
.endif
    channels_of \count, 4
    channels_of \count, 1
    leave
.endm

maxima_loop dlq_maxima_4_xtensa, 4
maxima_loop dlq_maxima_5_xtensa, 5

.macro add_four offset, w, x, y, z
    l16si a0, a2, \offset
    l16si a3, a2, \offset + 2
    l16si a6, a2, \offset + 4
    l16si a7, a2, \offset + 6
    add \w, \w, a0
    add \x, \x, a3
    add \y, \y, a6
    add \z, \z, a7
.endm

function dlq_sums_xtensa, 32
.irp total, a8, a9, a10, a11, a12, a13, a14, a15
    movi \total, 0
.endr
    loopnez a3, 1f
    add_four 0, a8, a9, a10, a11
    add_four 8, a12, a13, a14, a15
    addx2 a2, a4, a2
1:
.set offset, 0
.irp total, a8, a9, a10, a11, a12, a13, a14, a15
    s32i \total, a5, offset
.set offset, offset + 4
.endr
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
