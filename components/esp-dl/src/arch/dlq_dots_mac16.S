/* Dot products at one multiply-accumulate per cycle: dense layers, and every convolution
 * but the smallest depthwise ones. dlq_arch.h has the contracts.
 *
 * A loaded register is usable three instructions later. Inputs alternate between m0 and m1, and
 * weights between m2 and m3. Weights lie one halfword off the inputs, so each of four products
 * frees a different register, and reloads it exactly three instructions before its next use. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

/* Offsets in dlq_dots and dlq_channel. */
#define INPUT 0
#define WEIGHTS 4
#define CHANNELS 8
#define OUTPUT 12
#define LENGTH 16
#define PIXEL_COUNT 20
#define CHANNEL_COUNT 24
#define INPUT_STEP 28
#define OUTPUT_STEP 32
#define LOW 36
#define PLANE_STEP 48
#define EXTRA_WEIGHTS 56
#define SHORTCUT 60
#define SHORTCUT_STEP 64
#define SECOND_OUTPUT 68
#define BIAS_LOW 0
#define BIAS_HIGH 4
#define SHIFT 6
#define CHANNEL_BYTES 8

#define channel a0
#define dots a2
#define x a3 /* LDINC adds 4 first, so x and w point one word back */
#define w a4
#define out a7
#define sum a11
#define top a12
#define low a13
#define high a14

.macro product0
    mula.dd.lh.ldinc m2, w, m0, m2
.endm
.macro product1
    mula.dd.hl.ldinc m0, x, m0, m3
.endm
.macro product2
    mula.dd.lh.ldinc m3, w, m1, m3
.endm
.macro product3
    mula.dd.hl.ldinc m1, x, m1, m2
.endm

/* One channel at a time, over all pixels. The hardware loop runs over pixels: it holds the
 * longest sum unrolled, and begins as far from its end as this sum is long. */

#define w_start a5
#define w_first a6 /* the first weight, in the high half: it saves a load for each output */
#define out_step a8
#define bias_low a9
#define bias_high a10
#define x_skip a15

#define LOOP_START 4
#define PASSES 8
#define NEXT_OUTPUT 12
#define CHANNELS_END 16
#define PLANE 20
#define SAVED_CHANNEL 24
#define SAVED_DOTS 28
#define NEXT_EXTRA 32
#define NEXT_SHORTCUT 36
#define SHORTCUT_BYTES 40

/* What a loop does beside its sums. Over the pixels, these take the place of two pointers. */
#define NOTHING 0
#define SLOPES 1
#define SHORTCUTS 2
#define extra_weight channel
#define shortcut dots

.macro first_two_products
    mula.da.lh.ldinc m2, w, m0, w_first
    product1
.endm

.macro begin_extras extra
    l32i x, dots, EXTRA_WEIGHTS
.if \extra == SHORTCUTS
    l32i top, dots, SHORTCUT_STEP
    l32i sum, dots, SHORTCUT
    s32i dots, sp, SAVED_DOTS
    slli top, top, 1
    s32i top, sp, SHORTCUT_BYTES
    sub sum, sum, top
    s32i sum, sp, NEXT_SHORTCUT
.endif
    s32i x, sp, NEXT_EXTRA
.endm

.macro load_extras extra, wide
    l32i top, sp, NEXT_EXTRA
    s32i channel, sp, SAVED_CHANNEL
.if \extra == SHORTCUTS
    l32i shortcut, sp, NEXT_SHORTCUT
.if !\wide
    l32i bias_high, sp, SHORTCUT_BYTES /* a narrow sum leaves that register free */
.endif
.endif
    l16si extra_weight, top, 0
    addi top, top, 2
    s32i top, sp, NEXT_EXTRA
.if \extra == SHORTCUTS
    addi top, shortcut, 2
    s32i top, sp, NEXT_SHORTCUT
.endif
.endm

/* The product is exact while the value fits int16, and that is watched. */
.macro store_sloped wide
    shift_output \wide, sum, top
    mull top, sum, extra_weight
    min low, low, sum
    max high, high, sum
    addmi top, top, 1 << 14
    srai top, top, 15
    movltz sum, top, sum
    s16i sum, out, 0
.endm

.macro dots_over_pixels name, form, wide, packed=0, extra=NOTHING
size_outputs \form
function \name, 64
.if \extra
    begin_extras \extra
.endif
    l32i top, dots, LENGTH
    l32i sum, dots, PIXEL_COUNT
    l32i out_step, dots, OUTPUT_STEP
    l32i x_skip, dots, INPUT_STEP
    l32i channel, dots, CHANNELS
    l32i w_start, dots, WEIGHTS
    movi x, .L\name\()_last_eight + 3 * 8
    movi w, .L\name\()_next_channel
    l32i out, dots, OUTPUT
    l32i bias_low, dots, CHANNEL_COUNT
    load_limits \form, low, high, dots, LOW
    addi sum, sum, -1
    s32i sum, sp, PASSES
    slli out_step, out_step, item_shift
    sub x_skip, x_skip, top
    slli x_skip, x_skip, 1
    addx2 top, top, top /* a product is 3 bytes of code */
    sub x, x, top
    s32i x, sp, LOOP_START
    loop_between x, w
    sub out, out, out_step
    s32i out, sp, NEXT_OUTPUT
    addx8 bias_low, bias_low, channel
    s32i bias_low, sp, CHANNELS_END
    addi w, w_start, -2
.if !\packed
    l32i x, dots, INPUT
    s32i x, sp, PLANE
.endif
    j .L\name\()_channel

    .balign 4
.if !\wide
.set longest, DLQ_NARROW_LENGTH
.elseif \extra
.set longest, DLQ_EXTRAS_LENGTH
.else
.set longest, DLQ_WIDE_LENGTH
.endif
.rept longest / 4 - 2
    product2
    product3
    product0
    product1
.endr
.L\name\()_last_eight:
.if \extra == SHORTCUTS && \wide
    l32i top, sp, SHORTCUT_BYTES
.endif
    product2
    product3
.if \extra == SHORTCUTS
.if \wide
    add shortcut, shortcut, top
.else
    add shortcut, shortcut, bias_high
.endif
    l16si top, shortcut, 0
.endif
    product0
.if !\packed
    add x, x, x_skip
.endif
    product1
    mov w, w_start
.if \extra == SHORTCUTS
    mula.aa.ll top, extra_weight
.endif
    product2
    product3
    /* The readout waits two cycles before and two after; other work fills them. */
    mov sum, bias_low
    add out, out, out_step
.if \wide
    mov top, bias_high
    xsr.acchi top
.endif
    xsr.acclo sum
    first_two_products
.if \extra == SLOPES
    store_sloped \wide
.else
    store_output \form, \wide, sum, top, low, high, out, 0
.endif

.L\name\()_next_channel:
.if \extra == SHORTCUTS
    l32i dots, sp, SAVED_DOTS
.endif
.if \extra
    l32i channel, sp, SAVED_CHANNEL
.endif
    l32i sum, sp, CHANNELS_END
    l32i top, dots, LENGTH
    addi channel, channel, CHANNEL_BYTES
    beq channel, sum, .L\name\()_done
    addx2 w, top, w_start
.L\name\()_channel:
.if \packed
    l32i x, dots, INPUT
.else
    l32i x, sp, PLANE
    l32i sum, dots, PLANE_STEP
.endif
    l32i out, sp, NEXT_OUTPUT
    l16si top, channel, SHIFT
    l32i bias_low, channel, BIAS_LOW
.if \wide
    l16si bias_high, channel, BIAS_HIGH
.endif
    mov w_start, w
    l32i w_first, w, 0
.if !\packed
    addx2 sum, sum, x
    s32i sum, sp, PLANE
.endif
    addi x, x, -4
    ldinc m0, x
    ldinc m3, w
    ldinc m1, x
    ssr top
    l32i sum, sp, PASSES
    addi top, out, item
    s32i top, sp, NEXT_OUTPUT
.if \extra
    load_extras \extra, \wide
.endif
    l32i top, sp, LOOP_START
    wsr.acclo bias_low
.if \wide
    wsr.acchi bias_high
.endif
    loop_repeats sum
    first_two_products
    jx top
.L\name\()_done:
    leave_watching \form, low, high
.endm

dots_over_pixels dlq_dots_packed_clamp_mac16, CLAMP, wide=0, packed=1
dots_over_pixels dlq_dots_packed_relu_mac16, RELU, wide=0, packed=1
dots_over_pixels dlq_dots_packed_open_mac16, OPEN, wide=0, packed=1
dots_over_pixels dlq_dots_narrow_clamp_mac16, CLAMP, wide=0
dots_over_pixels dlq_dots_narrow_relu_mac16, RELU, wide=0
dots_over_pixels dlq_dots_narrow_open_mac16, OPEN, wide=0
dots_over_pixels dlq_dots_wide_clamp_mac16, CLAMP, wide=1
dots_over_pixels dlq_dots_wide_relu_mac16, RELU, wide=1
dots_over_pixels dlq_dots_wide_open_mac16, OPEN, wide=1
dots_over_pixels dlq_dots_wide_exact_mac16, EXACT, wide=1
dots_over_pixels dlq_dots_shortcut_narrow_clamp_mac16, CLAMP, wide=0, extra=SHORTCUTS
dots_over_pixels dlq_dots_shortcut_narrow_relu_mac16, RELU, wide=0, extra=SHORTCUTS
dots_over_pixels dlq_dots_shortcut_narrow_open_mac16, OPEN, wide=0, extra=SHORTCUTS
dots_over_pixels dlq_dots_shortcut_wide_clamp_mac16, CLAMP, wide=1, extra=SHORTCUTS
dots_over_pixels dlq_dots_shortcut_wide_relu_mac16, RELU, wide=1, extra=SHORTCUTS
dots_over_pixels dlq_dots_shortcut_wide_open_mac16, OPEN, wide=1, extra=SHORTCUTS
dots_over_pixels dlq_dots_sloped_narrow_open_mac16, OPEN, wide=0, extra=SLOPES
dots_over_pixels dlq_dots_sloped_wide_open_mac16, OPEN, wide=1, extra=SLOPES

/* A sum of four products keeps its weights in registers. */

#define w_middle a10
#define w_last a5

.macro two_of_four
    mula.da.lh m0, w_first
    mula.da.hl.ldinc m0, x, m0, w_middle
.endm

.macro dots_of_four name, form
function \name, 32
    l32i out_step, dots, OUTPUT_STEP
    l32i x_skip, dots, INPUT_STEP
    l32i channel, dots, CHANNELS
    l32i sum, dots, CHANNEL_COUNT
    l32i w, dots, WEIGHTS
    l32i out, dots, OUTPUT
    load_limits \form, low, high, dots, LOW
    slli out_step, out_step, 1
    addi x_skip, x_skip, -4
    slli x_skip, x_skip, 1
    addx8 sum, sum, channel
    s32i sum, sp, 4
    sub out, out, out_step
    addi w, w, -2
1:  l32i x, dots, INPUT
    l16si top, channel, SHIFT
    l32i bias_low, channel, BIAS_LOW
    addi x, x, -4
    ldinc m0, x
    ldinc m1, x
    l32i w_first, w, 0
    l32i w_middle, w, 4
    l32i w_last, w, 8
    ssr top
    l32i top, dots, PIXEL_COUNT
    wsr.acclo bias_low
    addi sum, out, 2
    s32i sum, sp, 8
    add x, x, x_skip
    two_of_four
    loop top, 2f
    mula.da.lh m1, w_middle
    mula.da.hl.ldinc m1, x, m1, w_last
    mov sum, bias_low
    add x, x, x_skip
    xsr.acclo sum
    two_of_four
    add out, out, out_step
    store_output \form, 0, sum, top, low, high, out, 0
2:  l32i sum, sp, 4
    l32i out, sp, 8
    addi channel, channel, CHANNEL_BYTES
    addi w, w, 8
    bne channel, sum, 1b
    leave_watching \form, low, high
.endm

dots_of_four dlq_dots_four_clamp_mac16, CLAMP
dots_of_four dlq_dots_four_relu_mac16, RELU
dots_of_four dlq_dots_four_open_mac16, OPEN

/* So does one of 8 or 16, where the pixels lie back to back. They take every spare register, and
 * the first and the last share one. */

#define HELD a15, a5, a6, a10, a12, a0, a2, a4
#define HELD_DOTS 4
#define HELD_CHANNEL 8
#define HELD_WEIGHTS 12
#define HELD_OUTPUT 16
#define HELD_END 20

/* Inputs 2 * pair and the next. */
.macro held_pair m, pair, length
.set number, 0
.irp word, HELD
.if number == \pair
    mula.da.lh \m, \word
.endif
.set number, number + 1
.endr
.set number, 0
.irp word, HELD
.if number == (\pair + 1) % (\length / 2)
    mula.da.hl.ldinc \m, x, \m, \word
.endif
.set number, number + 1
.endr
.endm

.macro dots_held name, form, length
function \name, 48
    l32i out_step, dots, OUTPUT_STEP
    l32i channel, dots, CHANNELS
    l32i sum, dots, CHANNEL_COUNT
    l32i w, dots, WEIGHTS
    l32i out, dots, OUTPUT
    load_limits \form, low, high, dots, LOW
    s32i dots, sp, HELD_DOTS
    slli out_step, out_step, 1
    addx8 sum, sum, channel
    s32i sum, sp, HELD_END
    sub out, out, out_step
    addi w, w, -2
1:  l32i x, dots, INPUT
    l16si top, channel, SHIFT
    l32i bias_low, channel, BIAS_LOW
    l16ui a15, w, 2
    l16ui a5, w, 2 * \length
    addi x, x, -4
    ldinc m0, x
    ldinc m1, x
    ssr top
    wsr.acclo bias_low
    slli a15, a15, 16
    or a15, a15, a5
    addi sum, channel, CHANNEL_BYTES
    s32i sum, sp, HELD_CHANNEL
    addi sum, w, 2 * \length
    s32i sum, sp, HELD_WEIGHTS
    addi sum, out, 2
    s32i sum, sp, HELD_OUTPUT
    l32i sum, dots, PIXEL_COUNT
.set number, 0
.irp word, HELD
.if 0 < number && number < \length / 2
    l32i \word, w, 4 * number
.endif
.set number, number + 1
.endr
    held_pair m0, 0, \length
    loop sum, 2f
.irp pair, 1, 3, 5, 7
.if \pair < \length / 2
    held_pair m1, \pair, \length
.endif
.if \pair + 1 < \length / 2
    held_pair m0, (\pair + 1), \length
.endif
.endr
    mov sum, bias_low
    add out, out, out_step
    xsr.acclo sum
    held_pair m0, 0, \length
    store_output \form, 0, sum, sum, low, high, out, 0
2:  l32i channel, sp, HELD_CHANNEL
    l32i sum, sp, HELD_END
    l32i dots, sp, HELD_DOTS
    l32i w, sp, HELD_WEIGHTS
    l32i out, sp, HELD_OUTPUT
    beq channel, sum, 3f
    j 1b
3:  leave_watching \form, low, high
.endm

dots_held dlq_dots_held_8_clamp_mac16, CLAMP, 8
dots_held dlq_dots_held_8_relu_mac16, RELU, 8
dots_held dlq_dots_held_8_open_mac16, OPEN, 8
dots_held dlq_dots_held_16_clamp_mac16, CLAMP, 16
dots_held dlq_dots_held_16_relu_mac16, RELU, 16
dots_held dlq_dots_held_16_open_mac16, OPEN, 16

/* One pixel at a time, over all channels, whose weights follow one another without a gap. */

#define x_start a5
#define quads a6
#define out_start a8
#define channels_end a9
#define shift a10
#define pixels a15

.macro dots_over_channels name, form
size_outputs \form
function \name, 32
    l32i quads, dots, LENGTH
    l32i x_start, dots, INPUT
    l32i out_start, dots, OUTPUT
    l32i channels_end, dots, CHANNEL_COUNT
    l32i channel, dots, CHANNELS
    l32i pixels, dots, PIXEL_COUNT
    load_limits \form, low, high, dots, LOW
    srli quads, quads, 2
    addi quads, quads, -1
    addi x_start, x_start, -4
    addx8 channels_end, channels_end, channel
.L\name\()_pixel:
    l32i w, dots, WEIGHTS
    l32i channel, dots, CHANNELS
    mov x, x_start
    addi w, w, -6
    l32i sum, channel, BIAS_LOW
    l16si top, channel, BIAS_HIGH
    ldinc m0, x
    ldinc m2, w
    ldinc m3, w
    ldinc m1, x
    wsr.acclo sum
    wsr.acchi top
    addi out, out_start, -item
.L\name\()_channel:
    loopnez quads, .L\name\()_last_four
    product0
    product1
    product2
    product3
.L\name\()_last_four:
    l16si shift, channel, SHIFT
    l32i sum, channel, CHANNEL_BYTES + BIAS_LOW
    l16si top, channel, CHANNEL_BYTES + BIAS_HIGH
    product0
    mov x, x_start
    product1
    product2
    product3
    addi channel, channel, CHANNEL_BYTES
    addi out, out, item
    xsr.acclo sum
    xsr.acchi top
    ssr shift
    store_output \form, 1, sum, top, low, high, out, 0
    bne channel, channels_end, .L\name\()_channel

    l32i sum, dots, INPUT_STEP
    l32i top, dots, OUTPUT_STEP
    addi pixels, pixels, -1
    addx2 x_start, sum, x_start
.if \form == EXACT
    addx8 out_start, top, out_start
.else
    addx2 out_start, top, out_start
.endif
    bnez pixels, .L\name\()_pixel
    leave_watching \form, low, high
.endm

dots_over_channels dlq_dots_long_clamp_mac16, CLAMP
dots_over_channels dlq_dots_long_relu_mac16, RELU
dots_over_channels dlq_dots_long_open_mac16, OPEN
dots_over_channels dlq_dots_long_exact_mac16, EXACT

/* Winograd's method, over all channels as above. The accumulator runs on through a channel's four
 * sums, and is read after each. It may wrap, as only its low word is used. */

#define plane_skip a5
#define second_out a8
#define first a15
#define second a10
#define X_START 4
#define PIXELS_LEFT 8
#define OUTPUT_OFFSET 12

.macro one_of_four_sums move:vararg
    loop quads, 1f
    product0
    product1
    product2
    product3
1:  product0
    \move
    product1
    product2
    product3
.endm

.macro dots_of_two_rows name, form
function \name, 32
    l32i quads, dots, LENGTH
    l32i plane_skip, dots, PLANE_STEP
    l32i x, dots, INPUT
    l32i channels_end, dots, CHANNEL_COUNT
    l32i channel, dots, CHANNELS
    l32i first, dots, PIXEL_COUNT
    load_limits \form, low, high, dots, LOW
    sub plane_skip, plane_skip, quads
    slli plane_skip, plane_skip, 1
    srli quads, quads, 2
    addi quads, quads, -1
    addi x, x, -4
    addx8 channels_end, channels_end, channel
    movi top, -2
.L\name\()_pixel:
    l32i w, dots, WEIGHTS
    l32i channel, dots, CHANNELS
    l32i out, dots, OUTPUT
    l32i second_out, dots, SECOND_OUTPUT
    s32i x, sp, X_START
    s32i first, sp, PIXELS_LEFT
    s32i top, sp, OUTPUT_OFFSET
    addi w, w, -6
    l32i sum, channel, BIAS_LOW
    ldinc m0, x
    ldinc m2, w
    ldinc m3, w
    ldinc m1, x
    wsr.acclo sum
    add out, out, top
    add second_out, second_out, top
.L\name\()_channel:
    one_of_four_sums add x, x, plane_skip
    l16si top, channel, SHIFT
    addi out, out, 2
    rsr.acclo first
    one_of_four_sums add x, x, plane_skip
    ssr top
    addi second_out, second_out, 2
    rsr.acclo second
    one_of_four_sums add x, x, plane_skip
    subx2 first, first, second
    l32i second, sp, X_START
    rsr.acclo top
    l32i sum, channel, CHANNEL_BYTES + BIAS_LOW
    one_of_four_sums mov x, second
    sub first, first, top
    addi channel, channel, CHANNEL_BYTES
    xsr.acclo sum
    store_output \form, 0, top, top, low, high, out, 0
    add sum, sum, first
    store_output \form, 0, sum, sum, low, high, second_out, 0
    bne channel, channels_end, .L\name\()_channel

    l32i x, dots, INPUT_STEP
    l32i sum, dots, OUTPUT_STEP
    l32i top, sp, OUTPUT_OFFSET
    l32i first, sp, PIXELS_LEFT
    addx2 x, x, second
    addx2 top, sum, top
    addi first, first, -1
    bnez first, .L\name\()_pixel
    leave_watching \form, low, high
.endm

dots_of_two_rows dlq_dots_two_rows_clamp_mac16, CLAMP
dots_of_two_rows dlq_dots_two_rows_relu_mac16, RELU
dots_of_two_rows dlq_dots_two_rows_open_mac16, OPEN

/* One pixel alone. The hardware loop runs over channels, and is entered as that over pixels is. */
.macro dots_of_one_pixel name, form, wide
function \name, 32
    l32i quads, dots, LENGTH
    l32i x_start, dots, INPUT
    l32i w, dots, WEIGHTS
    l32i channel, dots, CHANNELS
    l32i pixels, dots, CHANNEL_COUNT
    movi out_start, .L\name\()_last_four + 3 * 4
    movi channels_end, .L\name\()_done
    l32i out, dots, OUTPUT
    load_limits \form, low, high, dots, LOW
    addx2 quads, quads, quads
    sub out_start, out_start, quads
    loop_between out_start, channels_end
    addi x_start, x_start, -4
    mov x, x_start
    addi w, w, -6
    l32i sum, channel, BIAS_LOW
.if \wide
    l16si top, channel, BIAS_HIGH
.endif
    ldinc m0, x
    ldinc m2, w
    ldinc m3, w
    ldinc m1, x
    wsr.acclo sum
.if \wide
    wsr.acchi top
.endif
    l16si shift, channel, SHIFT
    addi out, out, -2
    addi pixels, pixels, -1
    loop_repeats pixels
    jx out_start

    .balign 4
.rept DLQ_NARROW_LENGTH / 4 - 1
    product0
    product1
    product2
    product3
.endr
.L\name\()_last_four:
    l32i sum, channel, CHANNEL_BYTES + BIAS_LOW
.if \wide
    l16si top, channel, CHANNEL_BYTES + BIAS_HIGH
.endif
    product0
    mov x, x_start
    product1
    product2
    product3
    addi channel, channel, CHANNEL_BYTES
    ssr shift
    xsr.acclo sum
.if \wide
    xsr.acchi top
.endif
    l16si shift, channel, SHIFT
    addi out, out, 2
    store_output \form, \wide, sum, top, low, high, out, 0
.L\name\()_done:
    leave_watching \form, low, high
.endm

dots_of_one_pixel dlq_dots_single_clamp_mac16, CLAMP, wide=0
dots_of_one_pixel dlq_dots_single_relu_mac16, RELU, wide=0
dots_of_one_pixel dlq_dots_single_open_mac16, OPEN, wide=0
dots_of_one_pixel dlq_dots_single_wide_clamp_mac16, CLAMP, wide=1
dots_of_one_pixel dlq_dots_single_wide_relu_mac16, RELU, wide=1
dots_of_one_pixel dlq_dots_single_wide_open_mac16, OPEN, wide=1
dots_of_one_pixel dlq_dots_single_free_mac16, UNCLAMPED, wide=0
dots_of_one_pixel dlq_dots_single_wide_free_mac16, UNCLAMPED, wide=1

/* int64_t dlq_dot_mac16(even, odd, length). 256 products cannot wrap the 40 bits. */

#define total_low a2
#define total_high a7
#define remaining a5

function dlq_dot_mac16, 32, text
    srli remaining, a4, 2
    addi w, a3, -6
    addi x, a2, -4
    ldinc m0, x
    ldinc m2, w
    ldinc m3, w
    ldinc m1, x
    movi total_low, 0
    movi total_high, 0
.Lspill:
    movi sum, 0
    wsr.acclo sum
    wsr.acchi sum
    movi quads, 256 / 4
    min quads, quads, remaining
    loop quads, .Lread
    product0
    product1
    product2
    product3
.Lread:
    sub remaining, remaining, quads
    rsr.acclo sum
    rsr.acchi top
    add total_low, total_low, sum
    add total_high, total_high, top
    addi top, total_high, 1
    bgeu total_low, sum, .Lcarried
    mov total_high, top
.Lcarried:
    bnez remaining, .Lspill
    mov a3, total_high
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
