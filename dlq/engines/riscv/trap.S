/* QEMU finds every vector instruction illegal. This handler puts the registers in a mailbox, where
 * meter_riscv.c carries the instruction out, and takes them back. None of it is metered. */
#define MAILBOX 0x8c001000

.macro each_register instruction
.irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \instruction x\n, 4 * \n(ra)
.endr
.endm

    .option norvc
    .option norelax
    .option arch, +zicsr
    .section .trap, "ax"
trap:
    csrw mscratch, ra
    li ra, MAILBOX
    each_register sw
    csrr t0, mepc
    csrr t1, mcause
    sw t0, 128(ra)
    sw t1, 132(ra)
    j resume

    .org 0x100 /* the meter acts here */
resume:
    lw t0, 128(ra)
    csrw mepc, t0
    each_register lw
    csrr ra, mscratch
    mret

install:
    la t0, trap
    csrw mtvec, t0
    ret

    .section .init_array, "aw"
    .word install
