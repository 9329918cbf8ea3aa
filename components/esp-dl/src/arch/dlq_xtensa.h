/* Macros that the Xtensa assembly shares. */
/* clang-format off */
#include "dlq_forms.h"

/* On the S3, whose code has a cache of its own, the MAC16 loops are seldom used and stay in flash. */
#if defined(DLQ_HAVE_PIE) && defined(DLQ_MAC16_FILE)
#define DLQ_HOME text
#elif !defined(DLQ_HOME)
#define DLQ_HOME iram1
#endif

/* A leaf function in a section of its own. Its frame's first word keeps the return
 * address, which frees a0. dlq_riscv.h explains the last two options. */
.macro function name, frame, home=DLQ_HOME, is_small=0, may_repeat=0
    .section .\home\().\name, "ax"
    .literal_position
    .balign 4
    .global \name
    .type \name, @function
\name:
    entry sp, \frame
    s32i a0, sp, 0
.endm

.macro leave
    l32i a0, sp, 0
    retw
.endm

/* A loop that holds no other. The second kind serves where a pointer moves by `step` in each pass. */
.macro repeat count, may_be_none=0
.if \may_be_none
    loopnez \count, 99f
.else
    loop \count, 99f
.endif
.endm

.macro end_repeat
99:
.endm

.macro repeat_moving count, pointer, step, may_be_none=0
    repeat \count, \may_be_none
.endm

.macro end_moving pointer
99:
.endm

.macro shift_left result, value, bits
    ssl \bits
    sll \result, \value
.endm

/* Sets the hardware loop by hand. LOOP itself reaches only 256 bytes, and has a fixed start. */
.macro loop_between begin, end
    wsr.lbeg \begin
    wsr.lend \end
.endm

.macro loop_repeats extra_passes
    wsr.lcount \extra_passes
    isync
.endm

/* Sets `item` to the bytes of an output, and `item_shift` to their logarithm. */
.macro size_outputs form
.set item_shift, 1
.if \form == EXACT
.set item_shift, 3
.endif
.set item, 1 << item_shift
.endm

/* `low` and `high` each hold a limit, or else the most extreme output so far. */
.macro load_limits form, low, high, from, offset
.if \form == OPEN
    movi \low, 0
.else
    l32i \low, \from, \offset
.endif
.if \form == CLAMP
    l32i \high, \from, \offset + 4
.else
    movi \high, 0
.endif
.endm

/* By SAR. `top` is the accumulator's high byte. */
.macro shift_output wide, sum, top
.if \wide
    src \sum, \top, \sum
.else
    sra \sum, \sum
.endif
.endm

.macro take_low_end form, sum, low
.if \form == OPEN
    min \low, \low, \sum
.elseif \form != UNCLAMPED
    max \sum, \sum, \low
.endif
.endm

/* The output stage: shift, and clamp or watch. */
.macro finish_output form, wide, sum, top, low, high
    shift_output \wide, \sum, \top
    take_low_end \form, \sum, \low
.if \form == CLAMP
    min \sum, \sum, \high
.elseif \form != UNCLAMPED
    max \high, \high, \sum
.endif
.endm

.macro store_output form, wide, sum, top, low, high, address, offset
.if \form == EXACT
    src \top, \top, \sum
    sll \sum, \sum
    s32i \top, \address, \offset
    s32i \sum, \address, \offset + 4
.else
    finish_output \form, \wide, \sum, \top, \low, \high
    s16i \sum, \address, \offset
.endif
.endm

/* Returns whether an output reached 32767, or in the open form -32768. */
.macro leave_watching form, low, high
.if \form == OPEN
    movi a2, -1
    xor \low, \low, a2
    max \high, \high, \low
.endif
.if \form == CLAMP || \form == UNCLAMPED || \form == EXACT
    movi a2, 0
.else
    addmi \high, \high, -32768
    addi \high, \high, 1
    srai \high, \high, 31
    addi a2, \high, 1
.endif
    leave
.endm
