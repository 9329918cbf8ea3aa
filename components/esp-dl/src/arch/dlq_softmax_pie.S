/* A softmax's steps before and after its table. dlq_vector.h has the contract. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"

/* Offsets in dlq_shares. */
#define INPUT 16
#define OUTPUT 20
#define PIXEL_COUNT 24
#define VECTORS 28
#define SHIFT 32

#define shares a2
#define x a3
#define ahead a4
#define out a5
#define pixels a6
#define vectors a7
#define shift a8
#define room a9
#define value a10

#define factors q4
#define halves q5

function dlq_distances_pie, 64, text
    l32i x, shares, INPUT
    l32i out, shares, OUTPUT
    l32i pixels, shares, PIXEL_COUNT
    l32i vectors, shares, VECTORS
    l32i shift, shares, SHIFT
    ee.vld.128.ip factors, shares, 0
    broadcast halves, shares, 6, value
    addi room, sp, SPARE
    mov ahead, x
1:  ee.vld.128.ip q1, ahead, 0
    repeat_moving vectors, ahead, 16
    ee.vld.128.ip q0, ahead, 16
    ee.vmax.s16 q1, q1, q0
    end_moving ahead
    highest_lane value, q1, room
    s16i value, room, 0
    ee.vldbc.16 q1, room
    repeat_moving vectors, out, 16
    ee.zero.qacc
    ee.vsmulas.s16.qacc.ld.incp q0, x, halves, factors, 2
    ee.vsmulas.s16.qacc q1, factors, 1
    ee.vsmulas.s16.qacc q0, factors, 0
    ee.srcmb.s16.qacc q0, shift, 0
    ee.vst.128.ip q0, out, 16
    end_moving out
    addi pixels, pixels, -1
    bnez pixels, 1b
    leave

#define total a3
#define dividend a11
#define most a0

function dlq_shares_pie, 64, text
    l32i out, shares, OUTPUT
    l32i pixels, shares, PIXEL_COUNT
    l32i vectors, shares, VECTORS
    addi room, sp, SPARE
    movi shift, 15
    movi value, 1
    slli dividend, value, 30
    slli most, value, 15
    addi most, most, -1
    slli value, value, 14
    s16i value, room, 0
    ee.vldbc.16 halves, room
    ee.vst.128.ip halves, room, 0
    mov ahead, out
1:  movi total, 0
    /* No weight is above 32767, so two words add without a carry between their halves. */
    repeat_moving vectors, ahead, 16
    l32i a12, ahead, 0
    l32i a13, ahead, 4
    l32i a14, ahead, 8
    l32i a15, ahead, 12
    add a12, a12, a13
    addi ahead, ahead, 16
    add a14, a14, a15
    add_halves total, a12, a13
    add_halves total, a14, a13
    end_moving ahead
    srli value, total, 1
    add value, value, dividend
    quou value, value, total
    bge most, value, 2f
    mov value, most
2:  s16i value, sp, 4
    broadcast q1, sp, 4, value
    repeat_moving vectors, out, 16
    ee.vld.128.ip q0, out, 0
    ee.ldqa.s16.128.ip room, 0
    ee.vmulas.s16.qacc q0, q1
    ee.srcmb.s16.qacc q0, shift, 0
    ee.vst.128.ip q0, out, 16
    end_moving out
    addi pixels, pixels, -1
    bnez pixels, 1b
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
