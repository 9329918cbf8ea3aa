/* Dot products with weights of 8 bits. dlq_arch.h has the contract.
 *
 * Masking a word of four weights leaves two of them in the high bytes of its halves, which makes
 * them int16 values 256 times too large. So widening takes one instruction for each weight. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

#define x_start a2
#define w a3
#define eights a4
#define sums_end a5
#define sums a6
#define x a7
#define mask a8
#define word a9
#define next a10
#define even a11
#define odd a12
#define zero a13

.macro four_products from
    slli even, \from, 8
    and odd, \from, mask
    and even, even, mask
    mula.da.ll m0, even
    mula.da.hl.ldinc m0, x, m0, odd
    mula.da.lh m1, even
    mula.da.hh.ldinc m1, x, m1, odd
.endm

function dlq_byte_dots_mac16, 32
    srli eights, a4, 3
    addx4 sums_end, a5, sums
    movi mask, 0xff00ff00
    movi zero, 0
    l32i word, w, 0
    ssai 8
.Lfilter:
    addi x, x_start, -4
    ldinc m0, x
    ldinc m1, x
    wsr.acclo zero
    wsr.acchi zero
    loop eights, .Lsummed
    l32i next, w, 4
    four_products word
    l32i word, w, 8
    addi w, w, 8
    four_products next
.Lsummed:
    addi sums, sums, 4
    rsr.acclo even
    rsr.acchi odd
    addi x, sums, -4
    src even, odd, even
    s32i even, x, 0
    bne sums, sums_end, .Lfilter
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
