/* The gates and cells of recurrent layers. dlq_arch.h has the contracts.
 *
 * A compiler leaves these loops' loads and products waiting for one another. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#include "dlq_xtensa.h"

#define middle a7 /* of the table */

#define sums a2
#define given a3
#define count a4
#define scale a5
#define given_scale a6
#define even a8
#define even_next a9
#define even_value a10
#define odd a11
#define odd_next a12
#define odd_value a13

function dlq_sigmoids_xtensa, 32
    addi sums, sums, -4
    loopnez count, 1f
    l16si even, sums, 4
    l16si odd, sums, 6
    l16si even_next, given, 0
    l16si odd_next, given, 2
    mull even, even, scale
    mull even_next, even_next, given_scale
    mull odd, odd, scale
    mull odd_next, odd_next, given_scale
    add even, even, even_next
    add odd, odd, odd_next
    clamps even, even, 20
    clamps odd, odd, 20
    srai even_next, even, 12
    srai odd_next, odd, 12
    addx2 even_next, even_next, middle
    addx2 odd_next, odd_next, middle
    l16ui even_value, even_next, 0
    l16ui even_next, even_next, 2
    l16ui odd_value, odd_next, 0
    l16ui odd_next, odd_next, 2
    extui even, even, 0, 12
    extui odd, odd, 0, 12
    sub even_next, even_next, even_value
    sub odd_next, odd_next, odd_value
    mull even, even, even_next
    mull odd, odd, odd_next
    addmi even, even, 1 << 11
    addmi odd, odd, 1 << 11
    srai even, even, 12
    srai odd, odd, 12
    add even, even, even_value
    add odd, odd, odd_value
    addi sums, sums, 4
    addi given, given, 4
    s16i even, sums, 0
    s16i odd, sums, 2
1:  leave

/* Offsets in dlq_cells. */
#define GATES 0
#define UPPER 4
#define OUT 8
#define NEXT 12
#define COUNT 16
#define LIMIT 20
#define MIDDLE 24

#define gates a2
#define apart a3 /* bytes from one gate to the next */
#define upper a4
#define out a5
#define next a6
#define highest a8
#define lowest a9
#define cell a10
#define a a11
#define b a12
#define c a13
#define d a14
#define show a15

function dlq_step_cells_xtensa, 32
    l32i a0, a2, COUNT
    l32i highest, a2, LIMIT
    l32i upper, a2, UPPER
    l32i out, a2, OUT
    l32i next, a2, NEXT
    l32i middle, a2, MIDDLE
    l32i gates, a2, GATES
    slli apart, a0, 1
    neg lowest, highest
    loop a0, 1f
    add show, gates, apart
    addx2 a, apart, show
    l16ui a, a, 0 /* the candidate */
    addx2 b, apart, gates
    l16ui b, b, 0 /* how much of the cell stays */
    l16ui c, gates, 0
    l16si d, out, 0
    l16si cell, upper, 0
    addmi a, a, -(1 << 14)
    mull a, a, c
    mull d, d, b
    mull cell, cell, b
    addmi a, a, 1 << 13
    addmi d, d, 1 << 14
    srai a, a, 14
    srai d, d, 15
    add cell, cell, a
    add cell, cell, d
    max cell, cell, lowest
    min cell, cell, highest
    clamps a, cell, 18
    srai b, a, 10
    addx2 b, b, middle
    l16ui c, b, 0
    l16ui b, b, 2
    l16ui show, show, 0
    extui a, a, 0, 10
    sub b, b, c
    mull a, a, b
    srai d, cell, 15
    addmi a, a, 1 << 9
    srai a, a, 10
    addmi c, c, -(1 << 14)
    add a, a, c
    mull a, a, show
    extui cell, cell, 0, 15
    s16i d, upper, 0
    s16i cell, next, 0
    addmi a, a, 1 << 14
    srai a, a, 15
    s16i a, out, 0
    addi gates, gates, 2
    addi upper, upper, 2
    addi next, next, 2
    addi out, out, 2
1:  leave

/* Offsets in dlq_gru_units, beside those that it shares with dlq_cells. */
#define STATE 4
#define GIVEN 12
#define SHIFT 20
#define GIVEN_SCALE 28

#define state a4
#define from_input a6
#define input_scale a8
#define update a15

function dlq_step_gru_xtensa, 32
    l32i a0, a2, COUNT
    l32i a, a2, SHIFT
    l32i state, a2, STATE
    l32i out, a2, OUT
    l32i from_input, a2, GIVEN
    l32i middle, a2, MIDDLE
    l32i input_scale, a2, GIVEN_SCALE
    l32i gates, a2, GATES
    slli apart, a0, 1
    ssr a
    addi out, out, -2
    loop a0, 1f
    add a, gates, apart
    l16ui a, a, 0 /* the reset */
    addx2 b, apart, gates
    l16si b, b, 0
    l16si c, from_input, 0
    l16ui update, gates, 0
    mull a, a, b
    mull c, c, input_scale
    sra a, a
    add a, a, c
    clamps a, a, 19
    srai b, a, 11
    addx2 b, b, middle
    l16ui c, b, 0
    l16ui b, b, 2
    l16si d, state, 0
    extui a, a, 0, 11
    sub b, b, c
    mull a, a, b
    addmi c, c, -(1 << 14)
    addmi a, a, 1 << 10
    srai a, a, 11
    add a, a, c
    sub d, d, a
    mull d, d, update
    addi out, out, 2
    addmi d, d, 1 << 14
    srai d, d, 15
    add d, d, a
    s16i d, out, 0
    addi gates, gates, 2
    addi state, state, 2
    addi from_input, from_input, 2
1:  leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
