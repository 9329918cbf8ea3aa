/* QEMU's core finds every vector instruction illegal. This handler puts the registers in a mailbox,
 * where meter_esp32s3.c carries the instruction out, and takes them back. None of it is metered.
 * The linker places it straight after the vectors of start.S, and calls it before main. */

#define MAILBOX 0x400 /* struct mailbox in meter_esp32s3.c */

    .section .vectors, "ax"
    .balign 1024
vectors:
.irp offset, 0x000, 0x040, 0x080, 0x0c0, 0x100, 0x140
    .org \offset
    j vectors - 1024 + \offset /* window spills stay with start.S */
.endr

/* An instruction that names a4, a8, a12 or above first spills a caller that still holds them. */
.irp n, 4, 8, 12
    .org 0x180 + 2 * (\n - 4)
    _addi a\n, a\n, 0
    ill
.endr

.macro each_register op
.irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \op a\n, a0, 4 * \n
.endr
.endm

.macro save special, offset
    rsr.\special a1
    s32i a1, a0, \offset
.endm

    .org 0x200
trap:
    wsr.excsave1 a0
    movi a0, MAILBOX
    each_register s32i
    save excsave1, 0
    save epc1, 64
    save lcount, 68
    save lbeg, 72
    save lend, 76
    save sar, 80
    save exccause, 84
    save windowbase, 88
    save windowstart, 92
    j resume

    .org 0x2c0 /* meter_esp32s3.c acts here */
resume:
    l32i a1, a0, 64
    wsr.epc1 a1
    l32i a1, a0, 68
    wsr.lcount a1
    each_register l32i
    l32i a0, a0, 0
    rfe

    .org 0x340
    j trap
    .org 0x3c0
    j trap
    .org 0x400

    .text
    .global __wrap_main
    .balign 4
__wrap_main:
    entry sp, 32
    movi a2, vectors
    wsr.vecbase a2
    isync
    call8 __real_main
    mov a2, a10
    retw
