#include "xtensa_core.h"

#include <stdlib.h>
#include <string.h>

#include "caches.h"
#include "plugin.h"

enum { MULTIPLY = 2, FLOAT = 4, DIVIDE = 8 }; /* cycles; a division takes 2 to 13 */

static int one_of(const char *name, const char *prefixes)
{
    for (const char *p = prefixes; *p; p += strcspn(p, " "), p += *p == ' ')
        if (!strncmp(name, p, strcspn(p, " "))) return 1;
    return 0;
}

static int register_index(const char *operand)
{
    if (!strchr("amfb", *operand) || operand[1] < '0' || operand[1] > '9') return -1;
    int n = atoi(operand + 1);
    return *operand == 'a' ? AR + n : *operand == 'm' ? MR + n : *operand == 'f' ? FR + n : BR;
}

static void decode(instruction *insn, char *text)
{
    const char *name = strtok(text, " \t,");
    if (!name) return;
    int mac = one_of(name, "mul.aa mul.ad mul.da mul.dd umul. mula. muls.");
    int loads_mr = strstr(name, "ldinc") || strstr(name, "lddec");
    int has_result =
        loads_mr ||
        !(mac || one_of(name, "s8i s16i s32 ssi ssx ssl ssr ssa wsr wur b j loop callx"));
    int latency = loads_mr || one_of(name, "l8ui l16 l32 rsr xsr")          ? chip.load_cycles
                  : one_of(name, "add.s sub.s mul.s madd msub")             ? FLOAT
                  : one_of(name, "mull mul16 float trunc round floor ceil") ? MULTIPLY
                                                                            : 1;
    for (char *operand; (operand = strtok(NULL, " \t,"));) {
        int index = register_index(operand), is_result = has_result && !insn->defines.count;
        if (index < 0) continue;
        if (is_result) note(&insn->defines, index, latency);
        if (!is_result || one_of(name, "madd msub xsr moveqz movnez movltz movgez movf movt"))
            note(&insn->uses, index, 1);
    }
    if (mac) note(&insn->defines, ACC, chip.load_cycles);
    if (one_of(name, "rsr.acc xsr.acc")) note(&insn->uses, ACC, 1);
    if (one_of(name, "rsr.m xsr.m wsr.m") && register_index(name + 4) >= 0) {
        if (*name == 'w')
            note(&insn->defines, register_index(name + 4), chip.load_cycles);
        else
            note(&insn->uses, register_index(name + 4), 1);
    }
    insn->issue = one_of(name, "quo rem") ? DIVIDE : 1;
    insn->flow = one_of(name, "b j call ret loop") ? BRANCH : STRAIGHT;
    insn->marker = !strcmp(name, "wsr.misc0")   ? STARTS
                   : !strcmp(name, "wsr.misc1") ? STOPS
                                                : UNMARKED;
}

instruction *decode_scalar(void *qemu_instruction)
{
    instruction *insn = calloc(1, sizeof *insn);
    insn->address = qemu_plugin_insn_vaddr(qemu_instruction);
    insn->size = qemu_plugin_insn_size(qemu_instruction);
    decode(insn, qemu_plugin_insn_disas(qemu_instruction));
    return insn;
}

static region region_of(uint32_t address)
{
    return address < FLASH ? INTERNAL : address < PSRAM ? IN_FLASH : IN_PSRAM;
}

void charge(const instruction *insn)
{
    static uint32_t unless_taken; /* what follows the latest instruction, if that can jump */
    touch_code(insn->address, region_of(insn->address));
    if (unless_taken && insn->address != unless_taken)
        now += chip.taken_cycles + (insn->address % 4 + insn->size > 4);
    issue(insn);
    unless_taken = insn->flow == BRANCH ? insn->address + insn->size : 0;
}

void charge_access(uint32_t address, int size, bool is_store)
{
    if (address < RAM || (is_store && region_of(address) == IN_FLASH))
        stop(BAD_ADDRESS, "bad access to %#x", address);
    if (address < DRAM && size != 4)
        stop(NARROW, "%#x is in IRAM, which holds only words", address);
    touch_data(address, region_of(address), is_store);
}
