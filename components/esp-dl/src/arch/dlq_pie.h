/* Macros that the vector assembly shares, which is one source for the S3 and the P4. A frame
 * has 64 bytes, and is 16-byte aligned. */
/* clang-format off */
#define SPARE 16 /* a vector's room in the frame */

#ifdef __riscv
#include "dlq_pie_esp32p4.h"
#else
#include "dlq_pie_esp32s3.h"
#endif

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
.if \form >= RELU && \first * WATCHES_RIDE <= 0
    ee.vmax.s16 highs, highs, \outputs
.endif
.if \form == OPEN && \first * WATCHES_RIDE <= 1
    ee.vmin.s16 lows, lows, \outputs
.endif
.endm

/* Loads the next vector. Watch \number on earlier outputs rides along, where it can. */
.macro load_watching vector, pointer, form, outputs, number
.if WATCHES_RIDE && \form >= RELU && \number == 0
    ee.vmax.s16.ld.incp \vector, \pointer, highs, highs, \outputs
.elseif WATCHES_RIDE && \form == OPEN && \number == 1
    ee.vmin.s16.ld.incp \vector, \pointer, lows, lows, \outputs
.else
    ee.vld.128.ip \vector, \pointer, 16
.endif
.endm

/* Where watches ride, the last outputs still wait for theirs. */
.macro watch_last_outputs form, outputs
.if WATCHES_RIDE
    watch_outputs \form, \outputs
.endif
.endm

.macro leave_watching_lanes form, from, offset
.if \form == CLAMP
    movi a2, 0
    leave
.else
    l32i a3, \from, \offset
.if \form == RELU
    leave_if_highs_watched
.else
    leave_if_lanes_watched lows, highs
.endif
.endif
.endm
