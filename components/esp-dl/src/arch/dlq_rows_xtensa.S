/* Combines four rows for Winograd's method, as combine_rows in dlq_winograd_q16.c does. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

#define signs a0
#define row0 a2
#define count a3
#define to a4
#define plane a5
#define row1 a6
#define row2 a7
#define row3 a8
#define to1 a9
#define to2 a10
#define to3 a5
#define d0 a11
#define d1 a12
#define d2 a13
#define d3 a14
#define sum a15

.macro store_difference larger, smaller, address, offset
    or \larger, \larger, signs
    sub \larger, \larger, \smaller
    xor \larger, \larger, signs
    s32i \larger, \address, \offset
.endm

function dlq_combine_rows_xtensa, 32
    l32i row1, a2, 4
    l32i row2, a2, 8
    l32i row3, a2, 12
    l32i row0, a2, 0
    movi signs, 0x80008000
    addx4 to1, plane, to
    addx4 to2, plane, to1
    addx4 to3, plane, to2
    srli count, count, 1
    repeat count
.irp offset, 0, 4
    l32i d1, row1, \offset
    l32i d2, row2, \offset
    l32i d0, row0, \offset
    l32i d3, row3, \offset
    add sum, d1, d2
    xor sum, sum, signs
    s32i sum, to, \offset
    store_difference d0, d2, to2, \offset
    store_difference d2, d1, to1, \offset
    store_difference d3, d1, to3, \offset
.endr
.irp pointer, row0, row1, row2, row3, to, to1, to2, to3
    addi \pointer, \pointer, 8
.endr
    end_repeat
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
