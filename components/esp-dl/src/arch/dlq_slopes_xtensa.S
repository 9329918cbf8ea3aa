/* PReLU on exact sums, with one rounding. dlq_sloped shows the same steps in C. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#include "dlq_xtensa.h"

/* Offsets in dlq_exact_tile. */
#define SUMS 0
#define ALPHA 4
#define OUTPUT 8
#define CHANNEL_COUNT 12
#define PIXEL_COUNT 16
#define OUTPUT_STEP 20
#define SHIFT 24

#define tile a2
#define sums a3
#define alphas a4
#define out a5 /* it and `alphas` point one item back */
#define channels a6
#define pixels a7
#define skip a8
#define half a9
#define lowest a10
#define whole a11
#define upper a12
#define lower a13
#define alpha a14
#define value a15

function dlq_finish_tile_xtensa, 32
    l32i value, tile, SHIFT
    l32i channels, tile, CHANNEL_COUNT
    l32i skip, tile, OUTPUT_STEP
    l32i out, tile, OUTPUT
    l32i sums, tile, SUMS
    l32i pixels, tile, PIXEL_COUNT
    l32i alphas, tile, ALPHA
    movi half, 1
    ssl value
    sll half, half
    srli half, half, 1
    ssr value
    sub skip, skip, channels
    addi out, out, -2
    addi tile, alphas, -2
    movi lowest, 0
1:  mov alphas, tile
    loop channels, 3f
    l32i whole, sums, 0
    l16ui upper, sums, 6
    addi alphas, alphas, 2
    addi out, out, 2
    extui value, upper, 15, 1
    add value, value, whole
    bgez whole, 2f
    l16si alpha, alphas, 0
    l16ui lower, sums, 4
    min lowest, lowest, whole
    mull upper, upper, alpha
    mull lower, lower, alpha
    mull whole, whole, alpha
    srai lower, lower, 16
    add upper, upper, lower
    srai upper, upper, 16
    add whole, whole, half
    add value, whole, upper
    sra value, value
2:  clamps value, value, 15
    addi sums, sums, 8
    s16i value, out, 0
3:  addi pixels, pixels, -1
    addx2 out, skip, out
    bnez pixels, 1b
    mov a2, lowest
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
