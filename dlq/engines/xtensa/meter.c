/* A QEMU plugin that models ESP32 cycles between METER_START and METER_STOP.
 *
 * It prints one line per bracket: instructions, pipeline cycles (issue, operand stalls,
 * taken branches) and misses of the 32 KB two-way flash cache. docs/performance.md gives its error.
 * The API is declared here because its header differs between QEMU 7 and 10. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LOAD = 3, MULTIPLY = 2, FLOAT = 4, TAKEN = 3 }; /* cycles */
enum { RAM = 0x00100000, FLASH = 0x04000000 };         /* see sim.ld */
enum { LINE = 32, SETS = 512, BAD_ADDRESS = 115 };
enum { AR = 0, MR = 16, FR = 20, ACC = 36, BR = 37, REGISTERS = 38 };

typedef uint64_t id;
void qemu_plugin_register_vcpu_tb_trans_cb(id, void (*)(id, void *));
void qemu_plugin_register_vcpu_insn_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(void *, void (*)(unsigned, uint32_t, uint64_t, void *), int,
                                      int, void *);
size_t qemu_plugin_tb_n_insns(void *), qemu_plugin_insn_size(void *);
void *qemu_plugin_tb_get_insn(void *, size_t);
uint64_t qemu_plugin_insn_vaddr(void *);
char *qemu_plugin_insn_disas(void *);
bool qemu_plugin_mem_is_store(uint32_t);
int qemu_plugin_version = PLUGIN_VERSION;

typedef struct {
    uint32_t address, size;
    int reads[5], n_reads, writes, latency, issue, accumulates, jumps, marker;
} instruction;

static uint64_t now, started, count, misses, ready[REGISTERS];
static uint32_t tags[SETS][2];
static const instruction *previous;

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
    int mac = one_of(name, "mul.aa mul.ad mul.da mul.dd umul. mula. muls.");
    int loads_mr = strstr(name, "ldinc") || strstr(name, "lddec");
    int has_result =
        loads_mr ||
        !(mac || one_of(name, "s8i s16i s32 ssi ssx ssl ssr ssa wsr wur b j loop callx"));
    insn->writes = -1;
    for (char *operand; (operand = strtok(NULL, " \t,"));) {
        int index = register_index(operand);
        if (index < 0) continue;
        if (has_result && insn->writes < 0) {
            insn->writes = index;
            if (one_of(name, "madd msub xsr moveqz movnez movltz movgez movf movt"))
                insn->reads[insn->n_reads++] = index;
        } else {
            insn->reads[insn->n_reads++] = index;
        }
    }
    insn->latency = loads_mr || one_of(name, "l8ui l16 l32 rsr xsr")          ? LOAD
                    : one_of(name, "add.s sub.s mul.s madd msub")             ? FLOAT
                    : one_of(name, "mull mul16 float trunc round floor ceil") ? MULTIPLY
                                                                              : 1;
    insn->issue = one_of(name, "quo rem") ? 8 : 1; /* 2 to 13, by operand */
    insn->accumulates = mac;
    if (one_of(name, "rsr.acc xsr.acc")) insn->reads[insn->n_reads++] = ACC;
    if (one_of(name, "rsr.m xsr.m wsr.m") && register_index(name + 4) >= 0) {
        if (*name == 'w')
            insn->writes = register_index(name + 4), insn->latency = LOAD;
        else
            insn->reads[insn->n_reads++] = register_index(name + 4);
    }
    insn->jumps = one_of(name, "b j call ret loop");
    insn->marker = !strcmp(name, "wsr.misc0") ? 1 : !strcmp(name, "wsr.misc1") ? 2 : 0;
}

static void touch_cache(uint32_t address)
{
    if (address < FLASH) return;
    uint32_t line = address / LINE, *ways = tags[line % SETS];
    if (ways[0] == line) return;
    misses += ways[1] != line;
    ways[1] = ways[0], ways[0] = line;
}

static void on_execute(unsigned cpu, void *data)
{
    const instruction *insn = data;
    touch_cache(insn->address);
    if (previous && previous->jumps && insn->address != previous->address + previous->size)
        now += TAKEN + (insn->address % 4 + insn->size > 4);
    for (int i = 0; i < insn->n_reads; i++)
        if (ready[insn->reads[i]] > now) now = ready[insn->reads[i]];
    if (insn->writes >= 0) ready[insn->writes] = now + insn->latency;
    if (insn->accumulates) ready[ACC] = now + LOAD;
    if (insn->marker == 2)
        fprintf(stderr, "meter: instructions=%lu cycles=%lu flash_misses=%lu\n", count,
                now - started, misses);
    now += insn->issue, count++, previous = insn;
    if (insn->marker == 1) started = now, count = misses = 0;
}

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data)
{
    if (address < RAM || (address >= FLASH && qemu_plugin_mem_is_store(info))) {
        fprintf(stderr, "meter: bad access to %#lx at %#x\n", address, previous->address);
        _Exit(BAD_ADDRESS);
    }
    touch_cache(address);
}

static void on_translate(id plugin, void *block)
{
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        void *source = qemu_plugin_tb_get_insn(block, i);
        instruction *insn = calloc(1, sizeof *insn);
        insn->address = qemu_plugin_insn_vaddr(source);
        insn->size = qemu_plugin_insn_size(source);
        decode(insn, qemu_plugin_insn_disas(source));
        qemu_plugin_register_vcpu_insn_exec_cb(source, on_execute, 0, insn);
        qemu_plugin_register_vcpu_mem_cb(source, on_access, 0, 3, NULL);
    }
}

int qemu_plugin_install(id plugin, const void *info, int argc, char **argv)
{
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
    return 0;
}
