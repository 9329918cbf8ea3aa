/* Macros that the MAC16 assembly shares. */
/* clang-format off */

/* A leaf function in an IRAM section of its own. Its frame's first word keeps the return
 * address, which frees a0. */
.macro function name, frame
    .section .iram1.\name, "ax"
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

/* Sets the hardware loop by hand. LOOP itself reaches only 256 bytes, and has a fixed start. */
.macro loop_between begin, end
    wsr.lbeg \begin
    wsr.lend \end
.endm

.macro loop_repeats extra_passes
    wsr.lcount \extra_passes
    isync
.endm

/* The output stage: shift by SAR, clamp and store. `top` is the accumulator's high byte. */
.macro store_output wide, sum, top, low, high, address, offset
.if \wide
    src \sum, \top, \sum
.else
    sra \sum, \sum
.endif
    max \sum, \sum, \low
    min \sum, \sum, \high
    s16i \sum, \address, \offset
.endm
