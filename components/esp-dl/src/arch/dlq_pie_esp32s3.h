/* What the vector assembly spells in its own way on the ESP32-S3. dlq_pie_esp32p4.h has the same
 * macros for the P4. */
/* clang-format off */
#include "dlq_xtensa.h"

/* A comparison can load a vector too, so a watch takes no cycle beside a load. */
#define WATCHES_RIDE 1

/* Shifting a block's sums takes three steps: once for the block, then for each pixel. */
.macro find_shifts shift, tail, offset
    l16ui \shift, \tail, \offset
.endm

.macro fetch_shifts outputs, shift
.endm

.macro shift_block outputs, shift
    ee.srcmb.s16.qacc \outputs, \shift, 0
.endm

.macro multiply_fetching_shifts first, second, outputs, shift
    ee.vmulas.s16.qacc \first, \second
.endm

/* Repeats a long body of `size` instructions, in which a pointer moves by a vector. */
.macro prepare_long_repeat count, size
.endm

.macro long_repeat count, pointer, size, body:vararg
    repeat \count
    \body
    end_repeat
.endm

/* Products of values from 0 up, shifted by SAR. */
.macro set_sar bits, scratch
    ssai \bits
.endm

.macro multiply_down result, first, second
    ee.vmul.s16 \result, \first, \second
.endm

/* Each lane's bits from SAR up. Other bits may lie above them. */
.macro top_bits result, value, ones_at
    ee.vsr.32 \result, \value
.endm

/* A signed product over 2^7, after `set_sar 7, seven`. */
.macro multiply_by_128ths value, factor, seven
    ee.vmul.s16 \value, \value, \factor
.endm

/* The accumulators take 64 bytes, as dlq_lane_sum reads them. */
.macro move_sums how, pointer
    ee.\how\().qacc_l.l.128.ip \pointer, 32
    ee.\how\().qacc_h.l.128.ip \pointer, -16
    ee.\how\().qacc_l.h.32.ip \pointer, 32
    ee.\how\().qacc_h.h.32.ip \pointer, -48
.endm

/* Fills two vectors with the words of `table` that the lanes of `places` number. It uses the
 * vector at `room`, and a12 to a15. */
.macro gather first, second, places, table, room
    ee.vst.128.ip \places, \room, 0
.set lane, 0
.irp vector, \first, \second
.irp register, a12, a13, a14, a15
    l16ui \register, \room, 2 * lane
.set lane, lane + 1
.endr
.irp register, a12, a13, a14, a15
    addx4 \register, \register, \table
.endr
.irp register, a12, a13, a14, a15
    l32i \register, \register, 0
.endr
    ee.movi.32.q \vector, a12, 0
    ee.movi.32.q \vector, a13, 1
    ee.movi.32.q \vector, a14, 2
    ee.movi.32.q \vector, a15, 3
.endr
.endm

/* It uses the vector at `room`, and a12 to a15. */
.macro highest_lane result, vector, room
    ee.vst.128.ip \vector, \room, 0
    l16si \result, \room, 0
.set lane, 1
.irp register, a12, a13, a14, a15, a12, a13, a14
.if lane > 4
    max \result, \result, \register
.endif
    l16si \register, \room, 2 * lane
.set lane, lane + 1
.endr
.irp register, a15, a12, a13, a14
    max \result, \result, \register
.endr
.endm

.macro add_halves total, word, scratch
    extui \scratch, \word, 16, 16
    extui \word, \word, 0, 16
    add \total, \total, \scratch
    add \total, \total, \word
.endm

.macro all_lanes vector
    ee.movi.32.a \vector, a4, 0
.irp word, 1, 2, 3
    ee.movi.32.a \vector, a5, \word
    and a4, a4, a5
.endr
.endm

/* Returns whether a lane of \lowest or \highest is at an end that a3 names. Adding 1 to the
 * one, or taking 1 from the other, leaves a lane as it was only at that end. */
.macro leave_if_lanes_watched lowest, highest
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
    bne a4, a8, 8f
    leave
8:  j dlq_name_ends_pie
.endm

/* The same for `highs` alone. */
.macro leave_if_highs_watched
    j dlq_high_end_pie
.endm

/* The ends that those functions share. */
.macro define_shared_ends
    .section .iram1.dlq_high_end_pie, "ax"
    .literal_position
    .balign 4
    .global dlq_high_end_pie
dlq_high_end_pie: /* no lane is below 0, so adding 1 sets the sign of only the highest value */
    movi a8, 0x10001
    ee.movi.32.a q7, a4, 0
    ee.movi.32.a q7, a5, 1
    ee.movi.32.a q7, a6, 2
    ee.movi.32.a q7, a7, 3
.irp word, a4, a5, a6, a7
    add \word, \word, a8
.endr
    or a4, a4, a5
    or a6, a6, a7
    or a4, a4, a6
    slli a8, a8, 15
    and a2, a4, a8
    extui a3, a3, 1, 1
    l32i a0, sp, 0
    movnez a2, a3, a2
    retw

    .section .iram1.dlq_name_ends_pie, "ax"
    .global dlq_name_ends_pie
dlq_name_ends_pie:
    all_lanes q1
    movi a5, 1
    sub a4, a4, a8
    movnez a2, a5, a4
    all_lanes q2
    addi a5, a2, 2
    sub a4, a4, a8
    movnez a2, a5, a4
    and a2, a2, a3
    leave
.endm
