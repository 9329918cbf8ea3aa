/* Sums the columns of an RGB565 frame, two at a time. dlq_pixels.h shows the same steps in C. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#include "dlq_xtensa.h"

/* Offsets in dlq_band. */
#define FIRST 0
#define COUNT 4
#define STEP 8
#define WEIGHTS 12

/* The frame. */
#define TOP 4
#define END 8

#define step a0
#define band a2
#define at a3
#define weights a4
#define totals a5
#define five a6
#define three a7
#define red a8
#define green a9
#define blue a10
#define word a11
#define weight a12
#define a a13
#define b a14
#define c a15

.macro add_both sums, offset, before
    extui word, \sums, 0, 16
    extui \sums, \sums, 16, 16
    add \before, \before, word
    s32i \before, totals, 12 + \offset
    add \before, \before, \sums
    s32i \before, totals, 24 + \offset
.endm

.macro add_columns name, is_swapped
function \name, 32
    l32i a, band, FIRST
    l32i step, band, STEP
    movi five, 0x00f800f8
    movi three, 0x00070007
    addx2 at, a3, a
    addx2 a, a4, at
    s32i a, sp, END
1:  l32i a, band, COUNT
    s32i at, sp, TOP
    mov weights, band
    movi red, 0
    movi green, 0
    movi blue, 0
    loop a, 2f
    l32i word, at, 0
    l16ui weight, weights, WEIGHTS
    add at, at, step
    addi weights, weights, 2
.if \is_swapped
    slli b, word, 3
    srli c, word, 2
.else
    srli b, word, 5
    srli c, word, 10
.endif
    and a, b, five
    and c, c, three
    add a, a, c
    mull a, a, weight
.if \is_swapped
    srli c, word, 5
    srli word, word, 8
    srli b, word, 5
.else
    srli c, word, 13
.endif
    add blue, blue, a
    and a, word, five
    and b, b, three
    add a, a, b
    and word, word, three
    and c, c, three
    addx8 c, word, c
    srli word, word, 1
    and word, word, three
    addx4 c, c, word
    mull a, a, weight
    mull c, c, weight
    add red, red, a
    add green, green, c
2:  l32i a, totals, 0
    l32i b, totals, 4
    l32i c, totals, 8
    l32i at, sp, TOP
    l32i weight, sp, END
    add_both red, 0, a
    add_both green, 4, b
    add_both blue, 8, c
    addi at, at, 4
    addi totals, totals, 24
    bne at, weight, 1b
    leave
.endm

add_columns dlq_add_rgb565_xtensa, is_swapped=0
add_columns dlq_add_swapped_xtensa, is_swapped=1

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
