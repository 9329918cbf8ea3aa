/* The usual first layer of a picture model, on pixels where they lie. dlq_arch.h has the contract.
 *
 * Each of a window's rows A, B and C is five words, 0 to 4, and the next window begins at word 3.
 * So a pointer steps back once and on four times, and no instruction is spent on an address. Row A
 * is taken in two parts, because its words 3 and 4 can then stay in their registers. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

/* Offsets in dlq_picture_dots and dlq_channel. */
#define ROWS 0
#define WEIGHTS 12
#define CHANNELS 16
#define OUTPUT 20
#define PIXEL_COUNT 24
#define CHANNEL_COUNT 28
#define OUTPUT_STEP 32
#define LOW 36
#define BIAS_LOW 0
#define BIAS_HIGH 4
#define SHIFT 6

/* The frame. */
#define NEXT_OUTPUT 4
#define CHANNEL 8
#define CHANNELS_END 12

#define ends a0 /* the weights that share no word with a neighbour: two here, one in `last_end` */
#define dots a2
#define row_a a3
#define row_b a4
#define row_c a5
#define w a6
#define out a7
#define out_step a8
#define bias_low a9
#define bias_high a10
#define sum a11
#define top a12
#define low a13
#define high a14
#define last_end a15

/* Ends one word of inputs and reloads it, then begins the other. Both take one word of weights. */
.macro two first, second, ending, move, row, beginning, weights
    mula.dd.\second\()l.\move \ending, \row, \ending, \weights
    mula.dd.\first\()h.ldinc \weights, w, \beginning, \weights
.endm

.macro first_two first, second, back
    mula.da.\first\()l m0, ends
    mula.dd.\second\()l.\back m0, row_b, m0, m2
.endm

/* `first` and `second` are the halves of a word of inputs, in the order in which they come. */
.macro picture_dots name, form, wide, on, back, first, second, to_word, to_next_word
function \name, 32
    l32i out_step, dots, OUTPUT_STEP
    l32i out, dots, OUTPUT
    l32i top, dots, CHANNELS
    l32i sum, dots, CHANNEL_COUNT
    l32i w, dots, WEIGHTS
    load_limits \form, low, high, dots, LOW
    slli out_step, out_step, 1
    sub out, out, out_step
    addx8 sum, sum, top
    s32i sum, sp, CHANNELS_END
1:  l32i row_a, dots, ROWS
    l32i row_b, dots, ROWS + 4
    l32i row_c, dots, ROWS + 8
    l16si sum, top, SHIFT
    l32i bias_low, top, BIAS_LOW
.if \wide
    l16si bias_high, top, BIAS_HIGH
.endif
    l32i ends, w, 0
    l32i last_end, w, 4
    addi row_a, row_a, \to_word - \to_next_word
    \on m1, row_a
    \on m0, row_a
    addi w, w, 2 * DLQ_PICTURE_LENGTH - 12
    ldinc m2, w
    ldinc m3, w
    addi row_b, row_b, \to_word + \to_next_word
    addi row_c, row_c, \to_word + \to_next_word
    addi top, top, 8
    s32i top, sp, CHANNEL
    l32i top, dots, PIXEL_COUNT
    ssr sum
    addi sum, out, 2
    s32i sum, sp, NEXT_OUTPUT
    wsr.acclo bias_low
.if \wide
    wsr.acchi bias_high
.endif
    addi w, w, 8 - 2 * DLQ_PICTURE_LENGTH
    movi sum, 0
    first_two \first, \second, \back
    loop top, 2f
    mula.dd.\first\()h.ldinc m2, w, m1, m2
    two \first, \second, m1, \on, row_b, m0, m3
    two \first, \second, m0, \on, row_b, m1, m2
    two \first, \second, m1, \on, row_b, m0, m3
    two \first, \second, m0, \on, row_b, m1, m2
    mula.dd.\second\()l.\back m1, row_c, m1, m3
    mula.dd.\first\()h.\on m0, row_c, m0, m3
.if \form != CLAMP
    max high, high, sum /* the previous output is watched where a load would stall */
.endif
    mula.da.\first\()h.ldinc m3, w, m1, ends
    two \first, \second, m1, \on, row_c, m0, m2
    two \first, \second, m0, \on, row_c, m1, m3
    two \first, \second, m1, \on, row_c, m0, m2
    mula.dd.\second\()l.\on m0, row_a, m0, m3
    mula.dd.\first\()h.\on m1, row_a, m1, m3
    add out, out, out_step
    mula.da.\first\()l.ldinc m3, w, m0, last_end
    two \first, \second, m0, \on, row_a, m1, m2
    mula.dd.\second\()l m1, m3
    mula.dd.\first\()h.ldinc m3, w, m0, m3
    mov sum, bias_low
    addi w, w, 8 - 2 * DLQ_PICTURE_LENGTH
.if \wide
    mov top, bias_high
    xsr.acchi top
.endif
    xsr.acclo sum
    first_two \first, \second, \back
    shift_output \wide, sum, top
    take_low_end \form, sum, low
.if \form == CLAMP
    min sum, sum, high
.endif
    s16i sum, out, 0
2:  l32i top, sp, CHANNEL
    l32i bias_low, sp, CHANNELS_END
    l32i out, sp, NEXT_OUTPUT
    addi w, w, 2 * DLQ_PICTURE_LENGTH - 4
.if \form != CLAMP
    max high, high, sum
.endif
    bne top, bias_low, 1b
    leave_watching \form, low, high
.endm

.macro rightwards name, form, wide
    picture_dots \name, \form, \wide, ldinc, lddec, l, h, 0, 4
.endm

.macro leftwards name, form, wide
    picture_dots \name, \form, \wide, lddec, ldinc, h, l, -2, -4
.endm

rightwards dlq_rightwards_narrow_clamp_mac16, CLAMP, wide=0
rightwards dlq_rightwards_narrow_relu_mac16, RELU, wide=0
rightwards dlq_rightwards_narrow_open_mac16, OPEN, wide=0
rightwards dlq_rightwards_wide_clamp_mac16, CLAMP, wide=1
rightwards dlq_rightwards_wide_relu_mac16, RELU, wide=1
rightwards dlq_rightwards_wide_open_mac16, OPEN, wide=1
leftwards dlq_leftwards_narrow_clamp_mac16, CLAMP, wide=0
leftwards dlq_leftwards_narrow_relu_mac16, RELU, wide=0
leftwards dlq_leftwards_narrow_open_mac16, OPEN, wide=0
leftwards dlq_leftwards_wide_clamp_mac16, CLAMP, wide=1
leftwards dlq_leftwards_wide_relu_mac16, RELU, wide=1
leftwards dlq_leftwards_wide_open_mac16, OPEN, wide=1

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
