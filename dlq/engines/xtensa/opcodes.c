#include "opcodes.h"

#include <stdlib.h>
#include <string.h>

/* In a layout each operand is its role, ':' (unsigned) or '-' (signed), its bit positions from
 * the most significant down as base-32 digits, and perhaps a scale. */
static opcode table[] = {
    {"ee.vld.128.ip", NOP, LOAD, "u:lkf s:7654 i-medcba98*16", 0x830004},
    {"ee.vld.128.xp", NOP, LOAD, "u:lkf s:7654 d:ba98", 0x8d2004},
    {"ee.vst.128.ip", NOP, STORE, "v:lkf s:7654 i-medcba98*16", 0x8a0004},
    {"ee.vst.128.xp", NOP, STORE, "v:lkf s:7654 d:ba98", 0x8d7004},
    {"ee.vld.l.64.ip", NOP, LOAD_LOW, "u:lkf s:7654 i-medcba98*8", 0x890004},
    {"ee.vst.l.64.ip", NOP, STORE_LOW, "v:lkf s:7654 i-medcba98*8", 0x840004},
    {"ee.vldbc.16", NOP, BROADCAST, "u:lkf s:7654", 0xcd7304},
    {"ee.vldbc.16.ip", NOP, BROADCAST, "u:lkf s:7654 i:edcba98*2", 0x850004},
    {"ee.ld.128.usar.ip", NOP, LOAD_USAR, "u:lkf s:7654 i-medcba98*16", 0x810004},
    {"ee.ld.128.usar.xp", NOP, LOAD_USAR, "u:lkf s:7654 d:ba98", 0x8d0004},
    {"ee.src.q", FUNNEL, NONE, "z:654 x:edc y:lkf", 0xcc0304},
    {"ee.src.q.qup", FUNNEL_NEXT, NONE, "z:654 l:edc y:lkf", 0xcc0704},
    {"ee.vmulas.s16.qacc", MAC, NONE, "x:a98 y:ecb", 0x1a2084},
    {"ee.vmulas.s16.qacc.ld.ip", MAC, LOAD, "u:poj s:7654 i-rqba98*16 x:0fe y:dcn", 0xf001000e},
    {"ee.vmulas.s16.qacc.ld.xp", MAC, LOAD, "u:poj s:7654 d:ba98 x:0fe y:dcn", 0xf011000e},
    {"ee.vsmulas.s16.qacc", MAC, NONE, "x:a98 y:ecb k:lkf", 0x8e20c4},
    {"ee.vsmulas.s16.qacc.ld.incp", MAC, LOAD, "u:poj s:7654 x:0fe y:dcn k:ihg", 0xe0700c0e},
    {"ee.zero.qacc", ZERO_QACC, NONE, "", 0x250844},
    {"ee.ldqa.s16.128.ip", NOP, LOAD_LANES, "s:7654 i-medcba98*16", 0x010004},
    {"ee.ldqa.s16.128.xp", NOP, LOAD_LANES, "s:7654 d:ba98", 0x7e4004},
    {"ee.st.qacc_l.l.128.ip", NOP, STORE_QACC, "s:7654 i-medcba98*16", 0x0c0004},
    {"ee.st.qacc_h.l.128.ip", NOP, STORE_QACC, "s:7654 i-medcba98*16", 0x0d0004},
    {"ee.st.qacc_l.h.32.ip", NOP, STORE_QACC_TOP, "s:7654 i-medcba98*4", 0x1d0004},
    {"ee.st.qacc_h.h.32.ip", NOP, STORE_QACC_TOP, "s:7654 i-medcba98*4", 0x120004},
    {"ee.srcmb.s16.qacc", SHIFT_QACC, NONE, "z:lkf m:7654 0", 0xcd7204},
    {"ee.vadds.s16", ADD, NONE, "z:lkf x:a98 y:ecb", 0x8e0064},
    {"ee.vsubs.s16", SUBTRACT, NONE, "z:lkf x:a98 y:ecb", 0x8e20d4},
    {"ee.vsubs.s16.ld.incp", SUBTRACT, LOAD, "u:poj s:7654 z:ihg x:0fe y:dcn", 0xe0400d0e},
    {"ee.vmax.s16", MAX, NONE, "z:lkf x:a98 y:ecb", 0x8e2024},
    {"ee.vmax.s16.ld.incp", MAX, LOAD, "u:poj s:7654 z:ihg x:0fe y:dcn", 0xe0100d0e},
    {"ee.vmin.s16", MIN, NONE, "z:lkf x:a98 y:ecb", 0x8e2054},
    {"ee.vmin.s16.ld.incp", MIN, LOAD, "u:poj s:7654 z:ihg x:0fe y:dcn", 0xe0200e0e},
    {"ee.vmul.s16", MULTIPLY, NONE, "z:lkf x:a98 y:ecb", 0x8e2084},
    {"ee.zero.q", ZERO, NONE, "z:lkf", 0xcd7fa4},
    {"ee.vzip.8", ZIP, NONE, "l:edc h:lkf", 0xcc03d4},
    {"ee.movi.32.a", EXTRACT, NONE, "x:lkf r:7654 k:ba", 0xcd7104},
    {NULL},
};

static operand read_operand(const char *text)
{
    operand read = {.role = *text, .is_signed = text[1] == '-', .scale = 1};
    if (*text == '0') return read;
    read.width = strcspn(text + 2, " *");
    for (int b = 0; b < read.width; b++)
        read.bit[b] = strtol((char[]){text[1 + read.width - b], 0}, NULL, 32);
    if (text[2 + read.width] == '*') read.scale = atoi(text + 3 + read.width);
    return read;
}

const opcode *list_opcodes(void)
{
    for (opcode *op = table; op->name && !op->size; op++) {
        op->size = (op->code & 14) == 14 ? 4 : 3;
        for (const char *c = op->layout; *c; c += strcspn(c, " "), c += *c == ' ')
            op->operands[op->operand_count++] = read_operand(c);
    }
    return table;
}
