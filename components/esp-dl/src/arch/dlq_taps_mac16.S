/* Depthwise convolution with up to nine taps. dlq_arch.h has the contract.
 *
 * Each tap has a pointer, and each product loads a later tap's word for free. A word holds two
 * channels and must be loaded once for each. LDINC and LDDEC always move the pointer, so four
 * channels visit their two words as up, up, down, up: channels 0, 2, 1, 3. No instruction is
 * spent on an input's address, and any stride or dilation costs the same. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

/* Offsets in dlq_taps and dlq_filter_group. */
#define FILTERS 36
#define OUTPUT 40
#define GROUP_COUNT 44
#define PIXEL_COUNT 48
#define INPUT_STEP 52
#define OUTPUT_STEP 56
#define LOW 60
#define PADDED 72
#define ZEROS 76
#define BIAS_LOW 72
#define BIAS_HIGH 88
#define SHIFT 92
#define GROUP_BYTES 96

/* The frame. */
#define FIRST_FILTER 4
#define PASSES 8
#define OUTPUT_END 12
#define INPUT_SKIP 16
#define OUTPUT_SKIP 20
#define IS_ELSEWHERE 24
#define PADDED_TAPS 28
#define BEFORE_ZEROS 32

#define w a0
#define out a2 /* one output back, so that no store needs a negative offset */
#define tap0 a3
#define tap1 a4
#define tap2 a5
#define tap3 a6
#define tap4 a7
#define tap5 a8
#define tap6 a9
#define tap7 a10
#define tap8 a11
#define sum a12
#define other a13
#define low a14
#define high a15

/* The symbols `used` and `loaded` count the group's weights and weight words so far. */

.macro load_weights
.if loaded < 18
.if loaded % 2
    ldinc m3, w
.else
    ldinc m2, w
.endif
.set loaded, loaded + 1
.endif
.endm

.macro load_field instruction, register, offset
    \instruction \register, w, \offset + 4 - 4 * loaded
.endm

/* Multiplies a half of \m by the next weight, and reloads \m through \next. */
.macro product half, m, move, next
.if used % 4 == 0
    mula.dd.\half\()l.\move \m, \next, \m, m2
.elseif used % 4 == 1
    mula.dd.\half\()h.\move \m, \next, \m, m2
.elseif used % 4 == 2
    mula.dd.\half\()l.\move \m, \next, \m, m3
.else
    mula.dd.\half\()h.\move \m, \next, \m, m3
.endif
.set used, used + 1
.endm

.macro refill
.if used / 2 + 2 > loaded
    load_weights
.endif
.endm

.macro step half, m, move, next
    product \half, \m, \move, \next
    refill
.endm

.macro first_two half, move
    step \half, m0, \move, tap2
    step \half, m1, \move, tap3
.endm

.macro middle_five half, move
    step \half, m0, \move, tap4
    step \half, m1, \move, tap5
    step \half, m0, \move, tap6
    step \half, m1, \move, tap7
    step \half, m0, \move, tap8
.endm

/* These two load the first taps of the next channel, and so move its way. */
.macro last_two half, next_move, filler:vararg
    \filler
    product \half, m1, \next_move, tap1
    product \half, m0, \next_move, tap0
    refill
.endm

/* Ends a channel in 32 bits, whose sum then replaces the bias in \result. The previous channel's
 * output and the next one's first products fill the readout's stalls. */
.macro narrow_handover half, result, next, next_half, next_move, filler:vararg
    last_two \half, \next_move, load_field l32i, \result, BIAS_LOW + 4 * \next
    \filler
    xsr.acclo \result
    first_two \next_half, \next_move
.endm

.macro narrow_group
    load_field l32i, sum, BIAS_LOW
    load_weights
    load_weights
    wsr.acclo sum
    first_two l, ldinc
    middle_five l, ldinc
    narrow_handover l, sum, 2, l, ldinc, load_field l8ui, other, SHIFT
    ssr other
    middle_five l, ldinc
    narrow_handover l, other, 1, h, lddec, store_output form, 0, sum, sum, low, high, out, 2
    middle_five h, lddec
    narrow_handover h, sum, 3, h, ldinc, store_output form, 0, other, other, low, high, out, 6
    middle_five h, ldinc
    last_two h, ldinc, addi w, w, GROUP_BYTES - 18 * 4
    finish_output form, 0, sum, sum, low, high
    rsr.acclo other
    s16i sum, out, 4
    addi out, out, 8
    store_output form, 0, other, other, low, high, out, 0
.endm

/* The same in 40 bits, where both registers hold the sum, and each channel has its own shift. */
.macro wide_handover this, half, next, next_half, next_move
    load_field l8ui, other, SHIFT + \this
    last_two \half, \next_move, load_field l32i, sum, BIAS_LOW + 4 * \next
    ssr other
    load_field l8ui, other, BIAS_HIGH + \next
    xsr.acclo sum
    xsr.acchi other
    first_two \next_half, \next_move
    store_output form, 1, sum, other, low, high, out, item + item * \this
    middle_five \next_half, \next_move
.endm

.macro wide_group
    load_field l32i, sum, BIAS_LOW
    load_field l8ui, other, BIAS_HIGH
    load_weights
    load_weights
    wsr.acclo sum
    wsr.acchi other
    first_two l, ldinc
    middle_five l, ldinc
    wide_handover 0, l, 2, l, ldinc
    wide_handover 2, l, 1, h, lddec
    wide_handover 1, h, 3, h, ldinc
    last_two h, ldinc, load_field l8ui, other, SHIFT + 3
    ssr other
    addi w, w, GROUP_BYTES - 18 * 4
    rsr.acclo sum
    rsr.acchi other
    addi out, out, 4 * item
    store_output form, 1, sum, other, low, high, out, 0
.endm

/* With three taps, the other pointers' registers are free to hold weights. A channel's three
 * weights begin at the low half of a word, or for the odd places in a group at the high half. */
#define first_weights tap3
#define last_weights tap4

.macro three_loads place, this
    l32i sum, w, 4 + BIAS_LOW + 4 * \this
    l32i first_weights, w, 4 + 18 * \place - 2 * (\place % 2)
    l32i last_weights, w, 8 + 18 * \place - 2 * (\place % 2)
.endm

/* Each product reloads its tap for the next channel. */
.macro three_products half, move, place
.if \place % 2
    mula.da.\half\()h.\move m0, tap0, m0, first_weights
    mula.da.\half\()l.\move m1, tap1, m1, last_weights
    mula.ad.h\half last_weights, m2
.else
    mula.da.\half\()l.\move m0, tap0, m0, first_weights
    mula.da.\half\()h.\move m1, tap1, m1, first_weights
    mula.ad.l\half last_weights, m2
.endif
.endm

/* Ends channel \this, and begins channel \next at place \place in its stalls. */
.macro three_handover this, next, place, half, move, next_move
    \move m2, tap2
    three_loads \place, \next
    xsr.acclo sum
    three_products \half, \next_move, \place
    store_output form, 0, sum, other, low, high, out, 2 + 2 * \this
.endm

.macro three_group
    l8ui other, w, 4 + SHIFT
    three_loads 0, 0
    ldinc m2, tap2
    ssr other
    wsr.acclo sum
    three_products l, ldinc, 0
    three_handover 0, 2, 1, l, ldinc, lddec
    three_handover 2, 1, 2, h, lddec, ldinc
    three_handover 1, 3, 3, h, ldinc, ldinc
    rsr.acclo sum
    addi w, w, GROUP_BYTES
    addi out, out, 8
    store_output form, 0, sum, other, low, high, out, 0
.endm

.macro begin_pixel name
    l32i other, sp, PASSES
    ldinc m0, tap0
    ldinc m1, tap1
    loop_repeats other
    j .L\name\()_group
.endm

.macro depthwise name, group, chosen_form
.set form, \chosen_form
size_outputs form
function \name, 64
    l32i a3, a2, GROUP_COUNT
    l32i a4, a2, PIXEL_COUNT
    l32i a5, a2, OUTPUT_STEP
    l32i a6, a2, INPUT_STEP
    l32i w, a2, FILTERS
    l32i sum, a2, OUTPUT
    l32i a9, a2, PADDED
    l32i a10, a2, ZEROS
    movi a7, .L\name\()_group
    movi a8, .L\name\()_next_pixel
    addi other, a3, -1
    s32i other, sp, PASSES
    addi w, w, -4
    s32i w, sp, FIRST_FILTER
    loop_between a7, a8
    slli a3, a3, 3
    slli a5, a5, item_shift
    slli a6, a6, 1
    mull a4, a4, a5
.if form == EXACT
    slli other, a3, 2
    sub a5, a5, other
.else
    sub a5, a5, a3
.endif
    sub a6, a6, a3
    s32i a5, sp, OUTPUT_SKIP
    s32i a6, sp, INPUT_SKIP
    s32i a9, sp, PADDED_TAPS
    or a9, a9, a5
    or a9, a9, a6
    s32i a9, sp, IS_ELSEWHERE
    addi a10, a10, -4
    s32i a10, sp, BEFORE_ZEROS
    addi sum, sum, -item
    add a4, a4, sum
    sub a4, a4, a5
    s32i a4, sp, OUTPUT_END
    load_limits form, low, high, a2, LOW
.set offset, 0
.irp tap, tap0, tap1, tap2, tap3, tap4, tap5, tap6, tap7, tap8
    l32i \tap, a2, offset
.set offset, offset + 4
.endr
    mov out, sum
.irp tap, tap0, tap1, tap2, tap3, tap4, tap5, tap6, tap7, tap8
    addi \tap, \tap, -4
.endr
    begin_pixel \name

    .balign 4
.L\name\()_group:
.set used, 0
.set loaded, 0
    \group

.L\name\()_next_pixel:
    l32i other, sp, OUTPUT_END
    l32i sum, sp, IS_ELSEWHERE
    l32i w, sp, FIRST_FILTER
    beq out, other, .L\name\()_done
    l32i other, sp, PASSES
    bnez sum, .L\name\()_skip
    loop_repeats other
    j .L\name\()_group

/* With a stride, padding or only some of the channels, the next pixel is elsewhere. */
.L\name\()_skip:
    l32i sum, sp, INPUT_SKIP
    l32i other, sp, OUTPUT_SKIP
    addi tap0, tap0, -4
    addi tap1, tap1, -4
    add out, out, other
    l32i other, sp, PADDED_TAPS
.irp tap, tap0, tap1, tap2, tap3, tap4, tap5, tap6, tap7, tap8
    add \tap, \tap, sum
.endr
    bnez other, .L\name\()_pad
    begin_pixel \name

.L\name\()_pad:
    l32i sum, sp, BEFORE_ZEROS
.set bit, 0
.irp tap, tap0, tap1, tap2, tap3, tap4, tap5, tap6, tap7, tap8
    extui w, other, bit, 1
    movnez \tap, sum, w
.set bit, bit + 1
.endr
    l32i w, sp, FIRST_FILTER
    begin_pixel \name
.L\name\()_done:
    leave_watching form, low, high
.endm

depthwise dlq_taps_narrow_clamp_mac16, narrow_group, CLAMP
depthwise dlq_taps_narrow_relu_mac16, narrow_group, RELU
depthwise dlq_taps_narrow_open_mac16, narrow_group, OPEN
depthwise dlq_taps_wide_clamp_mac16, wide_group, CLAMP
depthwise dlq_taps_wide_relu_mac16, wide_group, RELU
depthwise dlq_taps_wide_open_mac16, wide_group, OPEN
depthwise dlq_taps_exact_mac16, wide_group, EXACT
depthwise dlq_taps_three_clamp_mac16, three_group, CLAMP
depthwise dlq_taps_three_relu_mac16, three_group, RELU
depthwise dlq_taps_three_open_mac16, three_group, OPEN

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
