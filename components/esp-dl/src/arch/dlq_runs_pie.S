/* Copies that change what they copy, eight values at a time. dlq_vector.h has the contracts. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"

#define to a2
#define from a3
#define shift a5
#define runs a6
#define vectors a7
#define to_skip a8
#define from_skip a9

/* It reads `apart` values for each that it writes. */
.macro each_vector_of_runs apart, body:vararg
    l32i runs, a4, 0
    l32i vectors, a4, 4
    l32i to_skip, a4, 8
    l32i from_skip, a4, 12
    sub to_skip, to_skip, vectors
.rept \apart
    sub from_skip, from_skip, vectors
.endr
    srli vectors, vectors, 3
1:  repeat_moving vectors, to, 16
    \body
    end_moving to
    addx2 to, to_skip, to
    addx2 from, from_skip, from
    addi runs, runs, -1
    bnez runs, 1b
    leave
.endm

.macro round_off
    ee.ldqa.s16.128.ip from, 16
    ee.vmulas.s16.qacc q1, q2
    ee.srcmb.s16.qacc q0, shift, 0
    ee.vst.128.ip q0, to, 16
.endm

function dlq_shift_runs_pie, 64, text, is_small=1
    movi a6, 1
    shift_left a7, a6, shift
    srli a7, a7, 1
    s16i a6, sp, SPARE
    s16i a7, sp, SPARE + 2
    broadcast q1, sp, SPARE, a6
    broadcast q2, sp, (SPARE + 2), a6
    each_vector_of_runs 1, round_off

.macro unzip kept
    ee.vld.128.ip q0, from, 16
    ee.vld.128.ip q1, from, 16
    ee.vunzip.16 q0, q1
    ee.vst.128.ip \kept, to, 16
.endm

function dlq_even_runs_pie, 32, text, is_small=1
    each_vector_of_runs 2, unzip q0

function dlq_odd_runs_pie, 32, text, is_small=1
    each_vector_of_runs 2, unzip q1

/* ---- dlq_average_pie(taps, count, vectors, factors, output) ---- */

#undef vectors
#define taps a2
#define count a3
#define vectors a4
#define factors a5
#define output a6
#define offset a7
#define tap a8
#define at a9
#define fourteen a10

/* Each load has an instruction between it and its use. */
.macro add_taps factor
    l32i at, taps, 0
    mov tap, taps
    add at, at, offset
    repeat count
    ee.vld.128.ip q0, at, 0
    l32i at, tap, 4
    addi tap, tap, 4
    ee.vmulas.s16.qacc q0, \factor
    add at, at, offset
    end_repeat
.endm

function dlq_average_pie, 32, text, is_small=1
    broadcast q4, factors, 0, at
    broadcast q5, factors, 2, at
    broadcast q6, factors, 4, at
    broadcast q7, factors, 6, at
    movi offset, 0
    movi fourteen, 14
1:  ee.zero.qacc
    add_taps q4
    ee.srcmb.s16.qacc q0, fourteen, 0
    addi vectors, vectors, -1
    ee.vmulas.s16.qacc q6, q7
    add_taps q5
    ee.srcmb.s16.qacc q0, fourteen, 0
    addi offset, offset, 16
    ee.vst.128.ip q0, output, 16
    bnez vectors, 1b
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
