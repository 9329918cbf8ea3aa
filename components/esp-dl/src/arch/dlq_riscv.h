/* Lets the ESP32-P4 assemble the sources that it shares with the S3, which are spelled for Xtensa.
 * Its vector instructions take only 16 of the core's registers, and these names are among them.
 * The macros keep t0 to t2, x16 and x17 to themselves. */
/* clang-format off */
#include "dlq_forms.h"

#define a0 x8
#define a2 x10
#define a3 x11
#define a4 x12
#define a5 x13
#define a6 x14
#define a7 x15
#define a8 x28
#define a9 x29
#define a10 x30
#define a11 x31
#define a12 x9
#define a13 x24
#define a14 x25
#define a15 x26

/* Every instruction has four bytes, so that a jump into unrolled code can be computed. */
.option norvc
.option norelax

.macro each_kept instruction
.if !.Lis_small
.set .Lplace, .Lframe
.irp register, a0, a12, a13, a14, a15
    \instruction \register, .Lplace(sp)
.set .Lplace, .Lplace + 4
.endr
.endif
.endm

/* A small function uses only a2 to a11.
 *
 * The CFG register says how shifts round and whether loads align. ESP-IDF does not save it for each
 * task, and Espressif's libraries leave it changed. So a function clears it, and puts it back. One
 * that may repeat starts again if another task set it meanwhile: it takes one argument, and does
 * not write what it reads. */
.macro function name, frame, home=iram1, is_small=0, may_repeat=0
.set .Lframe, \frame
.set .Lis_small, \is_small
.set .Lmay_repeat, \may_repeat
    .section .\home\().\name, "ax"
    .balign 4
    .global \name
    .type \name, @function
\name:
    esp.movx.r.cfg a8
    addi sp, sp, -.Lframe - 32
    each_kept sw
    mv x17, a8
.if .Lmay_repeat
    mv x16, a2
.endif
98: li a8, 0
    esp.movx.w.cfg a8
.endm

.macro leave
.if .Lmay_repeat
    esp.movx.r.cfg a9
.endif
    mv a8, x17
.if .Lmay_repeat
    bnez a9, 97f
.endif
    esp.movx.w.cfg a8
    each_kept lw
    addi sp, sp, .Lframe + 32
    ret
.if .Lmay_repeat
97: mv a2, x16
    j 98b
.endif
.endm

/* An interrupt can corrupt this core's hardware loop, so these count by themselves. */
.macro repeat count, may_be_none=0
.if \may_be_none
    beqz \count, 99f
.endif
    mv t0, \count
96:
.endm

.macro end_repeat
    addi t0, t0, -1
    bnez t0, 96b
99:
.endm

.macro repeat_moving count, pointer, step, may_be_none=0
.if \may_be_none
    beqz \count, 99f
.endif
.ifc \step, 16
    slli t0, \count, 4
.else
.ifc \step, 32
    slli t0, \count, 5
.else
    mul t0, \count, \step
.endif
.endif
    add t0, t0, \pointer
96:
.endm

.macro end_moving pointer
    bne \pointer, t0, 96b
99:
.endm

.macro respell xtensa, own
.macro \xtensa operands:vararg
    \own \operands
.endm
.endm

.macro respell_access xtensa, own
.macro \xtensa value, base, offset:vararg
    \own \value, (\offset)(\base)
.endm
.endm

.macro respell_branch xtensa, own
.macro \xtensa value, constant, target
    li t1, \constant
    \own \value, t1, \target
.endm
.endm

.macro respell_bit_test xtensa, own
.macro \xtensa value, bit, target
    andi t1, \value, 1 << \bit
    \own t1, \target
.endm
.endm

.macro respell_scaled_add xtensa, bits
.macro \xtensa result, scaled, other
    slli t1, \scaled, \bits
    add \result, t1, \other
.endm
.endm

respell mov, mv
respell movi, li
respell mull, mul
respell quou, divu
respell shift_left, sll
respell_access l16ui, lhu
respell_access l16si, lh
respell_access l32i, lw
respell_access s16i, sh
respell_access s32i, sw
respell_branch beqi, beq
respell_branch blti, blt
respell_branch bgei, bge
respell_bit_test bbci, beqz
respell_bit_test bbsi, bnez
respell_scaled_add addx2, 1
respell_scaled_add addx4, 2

.macro moveqz result, value, condition
    bnez \condition, 95f
    mv \result, \value
95:
.endm
