/* Looks pixels up in their levels with the P4's gather, which the S3 has only on paper. */
#include "dlq_vector.h"
#ifdef DLQ_HAVE_LANE_SHIFTS
#include "dlq_pie.h"

#define run a2
#define rgb a3
#define out a4
#define count a5

/* Output \number of 24 takes its own colour's level, at a byte that is a lane of q0 to q2. */
.macro look_up words, number, is_swapped
.set colour, (\number) % 3
.set byte, (\number) + \is_swapped * (2 - 2 * colour)
.set place, 0
.irp bytes, q0, q1, q2
.irp levels, a6, a7, a8
.if place == byte / 8 * 3 + colour
    esp.ldxq.32 \words, \bytes, \levels, (\number) % 4, byte % 8
.endif
.set place, place + 1
.endr
.endr
.endm

.macro levels name, is_swapped
function \name, 0, is_small=1, may_repeat=1
    l32i rgb, run, 0
    l32i out, run, 4
    l32i count, run, 8
    l32i a6, run, 12
    l32i a9, run, 16
    add a7, a6, a9
    add a8, a7, a9
    movi a9, -8
    movi a10, 48
    repeat_moving count, out, a10
    ee.ld.128.usar.ip q0, rgb, 16
    ee.ld.128.usar.ip q2, rgb, 16
    ee.ld.128.usar.xp q3, rgb, a9
    ee.src.q q0, q0, q2
    ee.src.q q2, q2, q3
    ee.zero.q q1
    ee.zero.q q3
    ee.vzip.8 q0, q1
    ee.vzip.8 q2, q3
.irp first, 0, 8, 16
.irp word, 0, 1, 2, 3
    look_up q4, (\first + \word), \is_swapped
    look_up q5, (\first + \word + 4), \is_swapped
.endr
    ee.vunzip.16 q4, q5
    ee.vst.128.ip q4, out, 16
.endr
    end_moving out
    leave
.endm

levels dlq_levels_pie, 0
levels dlq_swapped_levels_pie, 1

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
