#include "riscv_core.h"

#include <stdlib.h>

#include "caches.h"

enum { LOAD = 2, MULTIPLY = 2, DIVIDE = 6, FLOAT = 3, FLOAT_DIVIDE = 16, REFETCH = 3 }; /* cycles */
enum { WORDS_AHEAD = 2, COUNTERS = 1024, SP = 2 };
enum { START_MARK = 0x102013, STOP_MARK = 0x202013, RETURN = 0x8067, SHORT_RETURN = 0x8082 };

/* Register 0 is none. */
static void operate(instruction *insn, int result, int latency, int first, int second)
{
    if (result) note(&insn->defines, result, latency);
    if (first) note(&insn->uses, first, 1);
    if (second) note(&insn->uses, second, 1);
}

static void decode_compressed(instruction *insn, uint32_t word)
{
    const int quadrant = word & 3, kind = word >> 13, rd = word >> 7 & 31, rs2 = word >> 2 & 31;
    const int high = 8 + rd % 8, low = 8 + rs2 % 8, is_memory = quadrant != 1 && kind & 2;
    if (is_memory) {
        const int is_store = kind & 4, base = quadrant ? SP : high;
        const int value = (kind & 1 ? FR : AR) + (!quadrant ? low : is_store ? rs2 : rd);
        operate(insn, is_store ? 0 : value, LOAD, base, is_store ? value : 0);
    } else if (quadrant == 0) {
        operate(insn, low, 1, SP, 0);
    } else if (kind == 0) {
        operate(insn, rd, 1, rd, 0);
    } else if (quadrant == 2 && rs2) {
        operate(insn, rd, 1, rs2, word >> 12 & 1 ? rd : 0);
    } else if (quadrant == 2) {
        operate(insn, 0, 1, rd, 0), insn->flow = word == SHORT_RETURN ? STRAIGHT : INDIRECT;
    } else if (kind == 2 || kind == 3) {
        operate(insn, rd, 1, 0, 0);
    } else if (kind == 4) {
        operate(insn, high, 1, high, (word >> 10 & 3) == 3 ? low : 0);
    } else if (kind >= 6) {
        operate(insn, 0, 1, high, 0), insn->flow = BRANCH;
    }
}

static void decode_float(instruction *insn, int kind, int rd, int rs1, int rs2)
{
    enum { QUOTIENT = 3, SIGN = 4, ROOT = 11, COMPARE = 20, FROM_INTEGER = 26, FROM_BITS = 30 };
    const int gives_integer = kind >= COMPARE && kind % 4 == 0;
    const int takes_integer = kind == FROM_INTEGER || kind == FROM_BITS;
    if (kind == QUOTIENT || kind == ROOT) insn->issue = FLOAT_DIVIDE;
    operate(insn, gives_integer ? rd : FR + rd, kind == SIGN || kind == FROM_BITS ? 1 : FLOAT,
            takes_integer ? rs1 : FR + rs1, kind < ROOT || kind == COMPARE ? FR + rs2 : 0);
}

static void decode_whole(instruction *insn, uint32_t word)
{
    const int rd = word >> 7 & 31, rs1 = word >> 15 & 31, rs2 = word >> 20 & 31;
    const int major = word & 127, bank = major & 4 ? FR : AR, is_product = word >> 25 == 1;
    if (major == 0x03 || major == 0x07) {
        operate(insn, bank + rd, LOAD, rs1, 0);
    } else if (major == 0x23 || major == 0x27) {
        operate(insn, 0, 1, rs1, bank + rs2);
    } else if (major == 0x33) {
        operate(insn, rd, is_product ? MULTIPLY : 1, rs1, rs2);
        if (is_product && word >> 14 & 1) insn->issue = DIVIDE;
    } else if (major == 0x63) {
        operate(insn, 0, 1, rs1, rs2), insn->flow = BRANCH;
    } else if (major == 0x53) {
        decode_float(insn, (int)(word >> 27), rd, rs1, rs2);
    } else if (major >> 4 == 4) { /* a fused product */
        operate(insn, FR + rd, FLOAT, FR + rs1, FR + rs2), note(&insn->uses, FR + (word >> 27), 2);
    } else {
        operate(insn, rd, 1, major == 0x17 || major == 0x37 || major == 0x6f ? 0 : rs1, 0);
        if (major == 0x67 && word != RETURN) insn->flow = INDIRECT;
    }
    insn->marker = word == START_MARK ? STARTS : word == STOP_MARK ? STOPS : UNMARKED;
}

instruction *decode_scalar(uint32_t address, uint32_t word)
{
    instruction *insn = malloc(sizeof *insn);
    *insn = (instruction){.address = address, .size = (word & 3) == 3 ? 4 : 2, .issue = 1};
    if (insn->size == 2)
        decode_compressed(insn, word & 0xffff);
    else
        decode_whole(insn, word);
    return insn;
}

/* Counters of two bits, picked by the branch's address and the latest branches' directions. */
static bool is_mispredicted(uint32_t address, bool is_taken)
{
    static int8_t counters[COUNTERS];
    static uint32_t history;
    int8_t *counter = &counters[(address / 2 ^ history) % COUNTERS];
    const bool is_wrong = (*counter >= 0) != is_taken;
    *counter += is_taken ? *counter < 1 : -(*counter > -2);
    history = history * 2 + is_taken;
    return is_wrong;
}

static region region_of(uint32_t address)
{
    return address < RAM ? IN_FLASH : address < PSRAM ? INTERNAL : IN_PSRAM;
}

/* The core fetches one aligned word a cycle, a little ahead. */
void charge(const instruction *insn)
{
    static uint32_t next;
    static uint64_t fetched;
    static flow latest;
    const bool has_jumped = insn->address != next;
    if ((insn->address ^ latest_address) >= 32) touch_code(insn->address, region_of(insn->address));
    if (latest == INDIRECT || (latest == BRANCH && is_mispredicted(latest_address, has_jumped)))
        now += REFETCH, fetched = now - 1;
    if (fetched + WORDS_AHEAD < now) fetched = now - WORDS_AHEAD;
    next = insn->address + insn->size, latest = insn->flow;
    fetched += (next + 3) / 4 - (insn->address + (has_jumped ? 0 : 3)) / 4;
    if (now < fetched) now = fetched;
    issue(insn);
}

void charge_access(uint32_t address, int size, bool is_store)
{
    if (address < (is_store ? RAM : FLASH) || address >= END)
        stop(BAD_ADDRESS, "bad access to %#x", address);
    now += size <= 4 && address % 4 + (uint32_t)size > 4; /* it takes two words */
    touch_data(address, region_of(address), is_store);
}
