/* Each channel's dot product down a column of its input. dlq_arch.h has the contract. */
#include "dlq_arch.h"
#ifdef DLQ_HAVE_MAC16
#define DLQ_MAC16_FILE
#include "dlq_xtensa.h"

/* Offsets in dlq_dots and dlq_channel. */
#define INPUT 0
#define WEIGHTS 4
#define CHANNELS 8
#define OUTPUT 12
#define LENGTH 16
#define CHANNEL_COUNT 24
#define INPUT_STEP 28
#define LOW 36
#define BIAS_LOW 0
#define BIAS_HIGH 4
#define SHIFT 6
#define CHANNEL_BYTES 8

#define channel a0
#define dots a2
#define x a3
#define w a4
#define column a5
#define step a6
#define out a7
#define pairs a8
#define taps a9
#define channels_end a10
#define sum a11
#define top a12
#define low a13
#define high a14
#define shift a15

function dlq_fir_mac16, 32
    l32i column, dots, INPUT
    l32i w, dots, WEIGHTS
    l32i channel, dots, CHANNELS
    l32i out, dots, OUTPUT
    l32i taps, dots, LENGTH
    l32i channels_end, dots, CHANNEL_COUNT
    l32i step, dots, INPUT_STEP
    load_limits CLAMP, low, high, dots, LOW
    addi w, w, -4
    ldinc m0, w
    srli pairs, taps, 1
    addx8 channels_end, channels_end, channel
    slli step, step, 1
.Lchannel:
    l32i sum, channel, BIAS_LOW
    l16si top, channel, BIAS_HIGH
    l16si shift, channel, SHIFT
    wsr.acclo sum
    wsr.acchi top
    mov x, column
    loopnez pairs, .Llast
    l16si sum, x, 0
    add x, x, step
    l16si top, x, 0
    mula.da.ll m0, sum
    add x, x, step
    mula.da.hl.ldinc m0, w, m0, top
.Llast:
    bbci taps, 0, .Lfinish
    l16si sum, x, 0
    mula.da.ll.ldinc m0, w, m0, sum
.Lfinish:
    addi channel, channel, CHANNEL_BYTES
    ssr shift
    rsr.acclo sum
    rsr.acchi top
    addi column, column, 2
    store_output CLAMP, 1, sum, top, low, high, out, 0
    addi out, out, 2
    bne channel, channels_end, .Lchannel
    leave

#endif
#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
