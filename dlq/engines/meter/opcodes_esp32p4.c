/* The ESP32-P4's vector instructions, with the operands that Espressif's assembler takes for both
 * of its revisions. Those have two encodings, and the emulator has a third of its own. */
#include "opcodes.h"

#define U "u:987 "
#define V "v:987 "
#define Z "z:987 "
#define S "s:dcba "
#define M "m:dcba "
#define R "r:dcba "
#define D "d:hgfe "
#define X "x:kji "
#define Y "y:nml "
#define L "l:kji "
#define H "h:nml "
#define BY(step) "i-lkjihgfe*" #step

static opcode table[] = {
    {"esp.vld.128.ip", NOP, LOAD, U S BY(16)},
    {"esp.vld.128.xp", NOP, LOAD, U S D},
    {"esp.vst.128.ip", NOP, STORE, V S BY(16)},
    {"esp.vst.128.xp", NOP, STORE, V S D},
    {"esp.vld.l.64.ip", NOP, LOAD_LOW, U S BY(8)},
    /* Older toolchains scale its immediate wrongly, so only 0 assembles. */
    {"esp.vldbc.16.ip", NOP, BROADCAST, U S "0"},
    {"esp.vldbc.16.xp", NOP, BROADCAST, U S D},
    {"esp.ldxq.32", NOP, GATHER, U X S "j:fe k:nml"},
    {"esp.ld.128.usar.ip", NOP, LOAD_USAR, U S BY(16)},
    {"esp.ld.128.usar.xp", NOP, LOAD_USAR, U S D},
    {"esp.src.q", FUNNEL, NONE, Z X Y},
    {"esp.src.q.qup", FUNNEL_NEXT, NONE, Z L Y},
    {"esp.vmulas.s16.qacc", MAC, NONE, X Y},
    {"esp.vmulas.s16.qacc.ld.ip", MAC, LOAD, U S "i-hgfe*16 " X Y},
    {"esp.vmulas.s16.qacc.ld.xp", MAC, LOAD, U S D X Y},
    {"esp.vsmulas.s16.qacc", MAC, NONE, X Y "k:gfe"},
    {"esp.vsmulas.s16.qacc.ld.incp", MAC, LOAD, U S X Y "k:gfe"},
    {"esp.zero.qacc", ZERO_QACC, NONE, ""},
    {"esp.ldqa.s16.128.ip", NOP, LOAD_LANES, S BY(16)},
    {"esp.ldqa.s16.128.xp", NOP, LOAD_LANES, S D},
    {"esp.ld.qacc.l.l.128.ip", NOP, LOAD_QACC, S BY(16)},
    {"esp.ld.qacc.l.h.128.ip", NOP, LOAD_QACC, S BY(16)},
    {"esp.ld.qacc.h.l.128.ip", NOP, LOAD_QACC, S BY(16)},
    {"esp.ld.qacc.h.h.128.ip", NOP, LOAD_QACC, S BY(16)},
    {"esp.st.qacc.l.l.128.ip", NOP, STORE_QACC, S BY(16)},
    {"esp.st.qacc.l.h.128.ip", NOP, STORE_QACC, S BY(16)},
    {"esp.st.qacc.h.l.128.ip", NOP, STORE_QACC, S BY(16)},
    {"esp.st.qacc.h.h.128.ip", NOP, STORE_QACC, S BY(16)},
    {"esp.srcmb.s16.qacc", SHIFT_QACC, NONE, Z M "1"},
    {"esp.srcmb.s16.q.qacc", SHIFT_QACC, NONE, Z Y "1"},
    {"esp.vadd.s16", ADD, NONE, Z X Y},
    {"esp.vsub.s16", SUBTRACT, NONE, Z X Y},
    {"esp.vmax.s16", MAX, NONE, Z X Y},
    {"esp.vmin.s16", MIN, NONE, Z X Y},
    {"esp.vmul.u16", MULTIPLY, NONE, Z X Y},
    {"esp.andq", AND, NONE, Z X Y},
    {"esp.zero.q", ZERO, NONE, Z},
    {"esp.vzip.8", ZIP, NONE, L H},
    {"esp.vunzip.8", UNZIP, NONE, L H},
    {"esp.vunzip.16", UNZIP, NONE, L H},
    {"esp.max.s16.a", LARGEST, NONE, X R},
    {"esp.min.s16.a", SMALLEST, NONE, X R},
    {"esp.movx.r.cfg", READ_CFG, NONE, R},
    {"esp.movx.w.cfg", WRITE_CFG, NONE, M},
    {"esp.movx.w.sar", WRITE_SAR, NONE, M},
    {0},
};

const vector_chip unit = {
    table,
    {{"x8", "s0"},
     {"x9", "s1"},
     {"x10", "a0"},
     {"x11", "a1"},
     {"x12", "a2"},
     {"x13", "a3"},
     {"x14", "a4"},
     {"x15", "a5"},
     {"x24", "s8"},
     {"x25", "s9"},
     {"x26", "s10"},
     {"x27", "s11"},
     {"x28", "t3"},
     {"x29", "t4"},
     {"x30", "t5"},
     {"x31", "t6"}},
    {8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31},
    .lane_bytes = 8,
    .late_stage = 2,
    .has_cfg = true,
    .is_whole_words = true,
};
