/* The steps of a dot product for eight channels, whose weights are loaded two steps ahead. */
/* clang-format off */
#include "dlq_pie.h"

#define x a3
#define w a4

#define inputs q0
#define even q1
#define odd q2
#define bias_high q3
#define unit q4
#define outputs q5

.macro steps lanes:vararg
.irp lane, \lanes
.if \lane % 2
    ee.vsmulas.s16.qacc.ld.incp odd, w, odd, inputs, \lane
.else
    ee.vsmulas.s16.qacc.ld.incp even, w, even, inputs, \lane
.endif
.endr
.endm

/* Eight steps that more follow. */
#define CHUNK_SIZE 9 /* instructions */
.macro chunk form, number
    steps 0, 1, 2, 3, 4, 5, 6
    ee.vsmulas.s16.qacc.ld.incp inputs, x, odd, inputs, 7
    load_watching odd, w, \form, outputs, \number
.endm
