#include "pipeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

enum { MULTIPLY = 2, FLOAT = 4, DIVIDE = 8 }; /* cycles; a division takes 2 to 13 */
enum { LINE = 32 };

int qemu_plugin_version = PLUGIN_VERSION;
uint32_t latest_address;

static const core *chip;
static uint64_t now, started, count, misses, ready[REGISTERS];
static uint32_t unless_taken; /* what follows the latest instruction, if that can jump */

void model_core(const core *modelled) { chip = modelled; }

void stop(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "meter: at %#x: ", latest_address);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _Exit(status);
}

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
    int latency = loads_mr || one_of(name, "l8ui l16 l32 rsr xsr")          ? chip->load_cycles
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
    if (mac) note(&insn->defines, ACC, chip->load_cycles);
    if (one_of(name, "rsr.acc xsr.acc")) note(&insn->uses, ACC, 1);
    if (one_of(name, "rsr.m xsr.m wsr.m") && register_index(name + 4) >= 0) {
        if (*name == 'w')
            note(&insn->defines, register_index(name + 4), chip->load_cycles);
        else
            note(&insn->uses, register_index(name + 4), 1);
    }
    insn->issue = one_of(name, "quo rem") ? DIVIDE : 1;
    insn->jumps = one_of(name, "b j call ret loop");
    insn->marker = !strcmp(name, "wsr.misc0") ? 1 : !strcmp(name, "wsr.misc1") ? 2 : 0;
}

instruction *decode_scalar(void *qemu_instruction)
{
    instruction *insn = calloc(1, sizeof *insn);
    insn->address = qemu_plugin_insn_vaddr(qemu_instruction);
    insn->size = qemu_plugin_insn_size(qemu_instruction);
    decode(insn, qemu_plugin_insn_disas(qemu_instruction));
    return insn;
}

static void touch(cache *held, uint32_t address)
{
    if (address < FLASH) return;
    uint32_t line = address / LINE, *ways = held->tags + line % held->sets * held->ways, way = 0;
    while (way < held->ways - 1 && ways[way] != line) way++;
    misses += ways[way] != line;
    for (; way; way--) ways[way] = ways[way - 1];
    ways[0] = line;
}

void charge(const instruction *insn)
{
    touch(chip->code, insn->address);
    if (unless_taken && insn->address != unless_taken)
        now += chip->taken_cycles + (insn->address % 4 + insn->size > 4);
    for (int i = 0; i < insn->uses.count; i++) {
        uint64_t from = ready[insn->uses.at[i].index], stage = insn->uses.at[i].stage;
        if (from >= now + stage) now = from - stage + 1;
    }
    for (int i = 0; i < insn->defines.count; i++)
        ready[insn->defines.at[i].index] = now + insn->defines.at[i].stage;
    if (insn->marker == 2)
        fprintf(stderr, "meter: instructions=%lu cycles=%lu flash_misses=%lu\n", count,
                now - started, misses);
    now += insn->issue, count++;
    latest_address = insn->address, unless_taken = insn->jumps ? insn->address + insn->size : 0;
    if (insn->marker == 1) started = now, count = misses = 0;
}

void charge_access(uint32_t address, bool is_store, bool is_word)
{
    if (address < RAM || (address >= FLASH && is_store))
        stop(BAD_ADDRESS, "bad access to %#x", address);
    if (address < DRAM && !is_word) stop(NARROW, "%#x is in IRAM, which holds only words", address);
    touch(chip->data, address);
}
