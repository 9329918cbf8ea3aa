/* Macros that the vector assembly shares. A frame has 64 bytes, and is 16-byte aligned. */
/* clang-format off */
#include "dlq_xtensa.h"

#define SPARE 16 /* a vector's room in the frame */

/* Each holds a limit, or else the most extreme outputs so far. */
#define lows q6
#define highs q7

.macro broadcast vector, from, offset, scratch
    addi \scratch, \from, \offset
    ee.vldbc.16 \vector, \scratch
.endm

/* A bias is its low part, and its high part times this. */
.macro store_bias_unit pointer, scratch
    movi \scratch, 1
    slli \scratch, \scratch, 15
    addi \pointer, sp, 4
    s16i \scratch, \pointer, 0
.endm

.macro load_vector_limits form, from, offset, scratch
.if \form == OPEN
    ee.zero.q lows
.else
    broadcast lows, \from, \offset, \scratch
.endif
.if \form == CLAMP
    broadcast highs, \from, \offset + 4, \scratch
.else
    ee.zero.q highs
.endif
.endm

.macro clamp_outputs form, outputs
.if \form != OPEN
    ee.vmax.s16 \outputs, \outputs, lows
.endif
.if \form == CLAMP
    ee.vmin.s16 \outputs, \outputs, highs
.endif
.endm

/* The form's watches, from number \first on. A relu loop has one, and an open loop two. */
.macro watch_outputs form, outputs, first=0
.if \form >= RELU && \first <= 0
    ee.vmax.s16 highs, highs, \outputs
.endif
.if \form == OPEN && \first <= 1
    ee.vmin.s16 lows, lows, \outputs
.endif
.endm

/* Loads the next vector. Watch \number on earlier outputs rides along, for no cycle. */
.macro load_watching vector, pointer, form, outputs, number
.if \form >= RELU && \number == 0
    ee.vmax.s16.ld.incp \vector, \pointer, highs, highs, \outputs
.elseif \form == OPEN && \number == 1
    ee.vmin.s16.ld.incp \vector, \pointer, lows, lows, \outputs
.else
    ee.vld.128.ip \vector, \pointer, 16
.endif
.endm

/* Returns whether a lane of \lowest or \highest is at an end that \watch names. Adding 1 to the
 * one, or taking 1 from the other, leaves a lane as it was only at that end. */
.macro leave_if_lanes_watched lowest, highest, watch
    movi a4, 1
    addi a5, sp, SPARE
    s16i a4, a5, 0
    ee.vldbc.16 q0, a5
    movi a2, 0
    movi a8, 0x10001
    ee.vsubs.s16 q1, \lowest, q0
    ee.vsubs.s16 q1, \lowest, q1
    ee.vadds.s16 q2, \highest, q0
    ee.vsubs.s16 q2, q2, \highest
    ee.vmin.s16 q3, q1, q2
    all_lanes q3
    beq a4, a8, 8f
    all_lanes q1
    movi a5, 1
    sub a4, a4, a8
    movnez a2, a5, a4
    all_lanes q2
    addi a5, a2, 2
    sub a4, a4, a8
    movnez a2, a5, a4
    and a2, a2, \watch
8:  leave
.endm

.macro all_lanes vector
    ee.movi.32.a \vector, a4, 0
.irp word, 1, 2, 3
    ee.movi.32.a \vector, a5, \word
    and a4, a4, a5
.endr
.endm

.macro leave_watching_lanes form, from, offset
.if \form == CLAMP
    movi a2, 0
    leave
.else
    l32i a3, \from, \offset
    leave_if_lanes_watched lows, highs, a3
.endif
.endm
