/* Interleaves input rows into a strip. dlq_arch.h has the contract.
 *
 * Runs are many and short, so each inner loop walks along the columns, and moves the same few
 * elements of each. A compiler spills its registers around loops this short. */
#include "dlq_arch.h"
#if defined(DLQ_HAVE_MAC16) || defined(DLQ_HAVE_PIE)
#ifdef DLQ_HAVE_PIE
#include "dlq_pie.h"
#else
#include "dlq_xtensa.h"
#endif

/* Offsets in dlq_columns. */
#define TO 0
#define ROW_COUNT 4
#define BEFORE 8
#define INSIDE 12
#define AFTER 16
#define LENGTH 20
#define TO_STEP 24
#define FROM_STEP 28
#define ROWS 32

/* The frame. */
#define NEXT_ROW 4
#define ROWS_END 8

#define remaining a0
#define columns a2
#define to_start a3
#define from_start a4
#define before a5
#define inside a6
#define after a7
#define to_step a8
#define from_step a9
#define to a10
#define from a11

.macro zero_columns count, store, offsets:vararg
    repeat \count, may_be_none=1
.irp offset, \offsets
    \store a12, to, \offset
.endr
    add to, to, to_step
    end_repeat
.endm

.macro each_register instruction, base, first, second, third, fourth
    \instruction a12, \base, \first
.ifnb \second
    \instruction a13, \base, \second
.endif
.ifnb \third
    \instruction a14, \base, \third
.endif
.ifnb \fourth
    \instruction a15, \base, \fourth
.endif
.endm

/* Moves `elements` of every column for as long as that many remain. */
.macro move_elements elements, load, store, offsets:vararg
    blti remaining, \elements, 4f
2:  mov to, to_start
    mov from, from_start
    movi a12, 0
    zero_columns before, \store, \offsets
    repeat inside, may_be_none=1
    each_register \load, from, \offsets
    add from, from, from_step
    each_register \store, to, \offsets
    add to, to, to_step
    end_repeat
    movi a12, 0
    zero_columns after, \store, \offsets
    addi remaining, remaining, -\elements
    addi to_start, to_start, 2 * \elements
    addi from_start, from_start, 2 * \elements
    beqz remaining, .Lnext_row
    bgei remaining, \elements, 2b
4:
.endm

#ifdef DLQ_HAVE_PIE
/* The last of a column's vectors steps on to the next column. */
.macro each_vector count, instruction, base, rest, registers:vararg
.set moved, 0
.irp register, \registers
.set moved, moved + 1
.if moved < \count
    \instruction\().ip \register, \base, 16
.elseif moved == \count
    \instruction\().xp \register, \base, \rest
.endif
.endr
.endm

.macro move_vectors count
    blti remaining, 8 * \count, 4f
    addi a13, from_step, 16 - 16 * \count
    addi a14, to_step, 16 - 16 * \count
2:  mov to, to_start
    mov from, from_start
    repeat before, may_be_none=1
    each_vector \count, ee.vst.128, to, a14, q7, q7, q7, q7
    end_repeat
    repeat_moving inside, to, to_step, may_be_none=1
    each_vector \count, ee.vld.128, from, a13, q0, q1, q2, q3
    each_vector \count, ee.vst.128, to, a14, q0, q1, q2, q3
    end_moving to
    repeat after, may_be_none=1
    each_vector \count, ee.vst.128, to, a14, q7, q7, q7, q7
    end_repeat
    addi remaining, remaining, -8 * \count
    addi to_start, to_start, 16 * \count
    addi from_start, from_start, 16 * \count
    beqz remaining, .Lnext_row
    bgei remaining, 8 * \count, 2b
4:
.endm
#endif

function dlq_interleave_assembly, 32
    l32i a12, columns, ROW_COUNT
    l32i to_step, columns, TO_STEP
    l32i from_step, columns, FROM_STEP
    l32i to_start, columns, TO
    l32i after, columns, AFTER
    addi a13, columns, ROWS
    addx4 a12, a12, a13
    s32i a12, sp, ROWS_END
    slli to_step, to_step, 1
    slli from_step, from_step, 1
    j .Lrow

.Lnext_row:
    l32i a13, sp, NEXT_ROW
    l32i a12, sp, ROWS_END
    beq a13, a12, .Ldone
.Lrow:
    l32i from_start, a13, 0
    l32i before, columns, BEFORE
    l32i inside, columns, INSIDE
    l32i remaining, columns, LENGTH
    addi a13, a13, 4
    s32i a13, sp, NEXT_ROW
    add a12, before, inside /* a missing row is all padding */
    moveqz before, a12, from_start
    moveqz inside, from_start, from_start

    or a12, to_start, from_start
    or a13, to_step, from_step
    or a12, a12, a13
    bbsi a12, 1, .Lhalfwords
#ifdef DLQ_HAVE_PIE
    slli a12, a12, 28
    bnez a12, .Lwords
    ee.zero.q q7
    move_vectors 4
    move_vectors 2
    move_vectors 1
.Lwords:
#endif
    move_elements 8, l32i, s32i, 0, 4, 8, 12
    move_elements 4, l32i, s32i, 0, 4
.Lhalfwords:
    move_elements 3, l16ui, s16i, 0, 2, 4
    move_elements 1, l16ui, s16i, 0
.Ldone:
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
