/* The S3's vector instructions on the ESP32-P4, and its own way for each macro of
 * dlq_pie_esp32s3.h. It uses only what Espressif's libraries run on both revisions of the chip. */
/* clang-format off */
#include "dlq_riscv.h"

.irp name, vld.128.ip, vld.128.xp, vst.128.ip, vst.128.xp, vld.l.64.ip, vldbc.16.xp, \
    ld.128.usar.ip, ld.128.usar.xp, src.q, src.q.qup, ldqa.s16.128.ip, ldqa.s16.128.xp, \
    vmulas.s16.qacc, vmulas.s16.qacc.ld.ip, vmulas.s16.qacc.ld.xp, vsmulas.s16.qacc, \
    vsmulas.s16.qacc.ld.incp, zero.qacc, zero.q, vmax.s16, vmin.s16, andq, vzip.8, vunzip.8, vunzip.16
respell ee.\name, esp.\name
.endr
respell ee.vadds.s16, esp.vadd.s16
respell ee.vsubs.s16, esp.vsub.s16
respell multiply_down, esp.vmul.u16

.macro ee.vldbc.16 vector, pointer
    esp.vldbc.16.ip \vector, \pointer, 0
.endm

.macro ee.srcmb.s16.qacc vector, shift, zero
    esp.srcmb.s16.qacc \vector, \shift, 1
.endm

.macro respell_with_load fused, own
.macro \fused loaded, pointer, result, first, second
    \own \result, \first, \second
    esp.vld.128.ip \loaded, \pointer, 16
.endm
.endm

respell_with_load ee.vmax.s16.ld.incp, esp.vmax.s16
respell_with_load ee.vmin.s16.ld.incp, esp.vmin.s16

#define WATCHES_RIDE 0

/* Each lane has a shift of its own. */
.macro find_shifts shift, tail, offset
    addi \shift, \tail, \offset
.endm

.macro fetch_shifts outputs, shift
    esp.vld.128.ip \outputs, \shift, 0
.endm

.macro shift_block outputs, shift
    esp.srcmb.s16.q.qacc \outputs, \outputs, 1
.endm

.macro multiply_fetching_shifts first, second, outputs, shift
    esp.vmulas.s16.qacc.ld.ip \outputs, \shift, 0, \first, \second
.endm

/* The first pass jumps into the copies, so that the rest are whole. */
#define COPIES 8

.macro prepare_long_repeat count, size
    neg t1, \count
    andi t1, t1, COPIES - 1
    li t2, 4 * \size
    mul t1, t1, t2
    lla t2, 94f
    add t2, t2, t1
    slli \count, \count, 4
.endm

.macro long_repeat count, pointer, size, body:vararg
    add t0, \pointer, \count
    jr t2
94:
.rept COPIES
    \body
.endr
    bne \pointer, t0, 94b
.endm

.macro set_sar bits, scratch
    li \scratch, \bits
    esp.movx.w.sar \scratch
.endm

.macro top_bits result, value, ones_at
    esp.vld.128.ip \result, \ones_at, 0
    esp.vmul.u16 \result, \value, \result
.endm

.macro multiply_by_128ths value, factor, seven
    esp.vmulas.s16.qacc \value, \factor
    esp.srcmb.s16.qacc \value, \seven, 1
    esp.zero.qacc
.endm

.macro move_sums how, pointer
    esp.\how\().qacc.l.l.128.ip \pointer, 16
    esp.\how\().qacc.l.h.128.ip \pointer, 16
    esp.\how\().qacc.h.l.128.ip \pointer, 16
    esp.\how\().qacc.h.h.128.ip \pointer, -48
.endm

.macro gather first, second, places, table, room
.irp word, 0, 1, 2, 3
    esp.ldxq.32 \first, \places, \table, \word, \word
    esp.ldxq.32 \second, \places, \table, \word, 4 + \word
.endr
.endm

.macro highest_lane result, vector, room
    esp.max.s16.a \vector, \result
.endm

.macro add_halves total, word, scratch
    srli \scratch, \word, 16
    slli \word, \word, 16
    srli \word, \word, 16
    add \total, \total, \scratch
    add \total, \total, \word
.endm

.macro leave_if_lanes_watched lowest, highest
    esp.min.s16.a \lowest, a4
    esp.max.s16.a \highest, a5
    li t1, -32767
    slt a2, a4, t1
    add a5, a5, t1
    seqz a5, a5
    addx2 a2, a5, a2
    and a2, a2, a3
    leave
.endm

.macro leave_if_highs_watched
    leave_if_lanes_watched q6, q7
.endm

.macro define_shared_ends
.endm
