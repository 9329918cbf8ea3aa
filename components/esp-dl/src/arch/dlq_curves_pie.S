/* Tables, hard swishes and blends of eight values at a time. dlq_vector.h has the contracts. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"

#define x a2
#define out a3
#define count a4
#define constants a5
#define highest q7

.macro leave_watching_highest
    movi a3, 2
    leave_if_highs_watched
.endm

/* ---- dlq_rises_pie(input, output, count, spacing, rises) ---- */

#define rises a6
#define shift a7
#define half_at a8
#define room a9
#define first q4
#define last q5
#define mask q6

function dlq_rises_pie, 64
    ee.vld.128.ip first, constants, 16
    ee.vld.128.ip last, constants, 16
    ee.vld.128.ip mask, constants, 16
    l16ui shift, constants, 16
    addi room, sp, SPARE
    ee.zero.q highest
    repeat_moving count, out, 16
    ee.ldqa.s16.128.ip x, 0
    ee.vld.128.ip q1, x, 16
    ee.srcmb.s16.qacc q0, shift, 0
    ee.andq q1, q1, mask
    ee.vmax.s16 q0, q0, first
    ee.vmin.s16 q0, q0, last
    ee.vsubs.s16 q0, q0, first
    gather q2, q3, q0, rises, room
    ee.ldqa.s16.128.ip constants, 0
    ee.vunzip.16 q2, q3
    ee.vmulas.s16.qacc q3, q1
    ee.srcmb.s16.qacc q0, shift, 0
    ee.vadds.s16 q0, q0, q2
    ee.vmax.s16 highest, highest, q0
    ee.vst.128.ip q0, out, 16
    end_moving out
    leave_watching_highest

/* ---- dlq_gate_pie(input, output, count, gate) ---- */

/* Lanes of dlq_gate. */
#define SLOPE 0
#define FIRST_HALF 1
#define SECOND_HALF 2
#define OFFSET 3
#define UNIT 4
#define FIRST_SHIFT 5
#define SECOND_SHIFT 6

#define first_shift a6
#define factors q2
#define unit q3
#define offset q4
#define zeros q5

function dlq_gate_pie, 64, is_small=1
    l16ui first_shift, constants, 2 * FIRST_SHIFT
    l16ui shift, constants, 2 * SECOND_SHIFT
    ee.vld.128.ip factors, constants, 0
    broadcast unit, constants, 2 * UNIT, a8
    broadcast offset, constants, 2 * OFFSET, a8
    ee.zero.q zeros
    ee.zero.q highest
    repeat_moving count, out, 16
    ee.zero.qacc
    ee.vsmulas.s16.qacc.ld.incp q0, x, unit, factors, FIRST_HALF
    ee.vsmulas.s16.qacc q0, factors, SLOPE
    ee.srcmb.s16.qacc q1, first_shift, 0
    ee.zero.qacc
    ee.vadds.s16 q1, q1, offset
    ee.vmin.s16 q1, q1, zeros
    ee.vsmulas.s16.qacc unit, factors, SECOND_HALF
    ee.vmulas.s16.qacc q0, q1
    ee.srcmb.s16.qacc q1, shift, 0
    ee.vsubs.s16 q1, zeros, q1
    ee.vmax.s16 highest, highest, q1
    ee.vst.128.ip q1, out, 16
    end_moving out
    leave_watching_highest

/* ---- dlq_blend_pie(corners, output, count, weights) ---- */

/* Lanes \lane and \lane + 1 of the weights add up to 2^14. */
.macro blend result, near, far, lane
    ee.ldqa.s16.128.ip constants, 0
    ee.vsmulas.s16.qacc \near, q7, \lane
    ee.vsmulas.s16.qacc \far, q7, \lane + 1
    ee.srcmb.s16.qacc \result, a10, 0
.endm

function dlq_blend_pie, 32, is_small=1
    l32i a6, a2, 0
    l32i a7, a2, 4
    l32i a8, a2, 8
    l32i a9, a2, 12
    ee.vld.128.ip q7, constants, 16
    movi a10, 14
    repeat_moving count, out, 16
    ee.vld.128.ip q0, a6, 16
    ee.vld.128.ip q1, a7, 16
    ee.vld.128.ip q2, a8, 16
    ee.vld.128.ip q3, a9, 16
    blend q0, q0, q1, 0
    blend q2, q2, q3, 0
    blend q0, q0, q2, 2
    ee.vst.128.ip q0, out, 16
    end_moving out
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
