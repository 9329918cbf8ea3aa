/* The cycle model that both meters share. docs/performance.md gives its error. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { RAM = 0x00100000, DRAM = 0x00140000, FLASH = 0x04000000 };           /* see sim.ld */
enum { BAD_ADDRESS = 115, MISALIGNED = 116, UNPROVEN = 117, NARROW = 118 }; /* exit statuses */

/* Everything that an instruction can wait for. ADDERS is a unit, not a register. */
enum { AR = 0, MR = 16, FR = 20, ACC = 36, BR, QR, QACC_L = QR + 8, QACC_H, ADDERS, REGISTERS };

/* What is read or written, and in which stage: 1 is execute, 2 is memory. */
typedef struct {
    int count;
    struct {
        uint8_t index, stage;
    } at[10];
} accesses;

typedef struct {
    uint32_t address, size;
    accesses uses, defines;
    int issue, jumps, marker;
} instruction;

/* Lines of 32 bytes; the one that was used longest ago goes first. */
typedef struct {
    unsigned sets, ways;
    uint32_t tags[1024];
} cache;

typedef struct {
    int load_cycles, taken_cycles;
    cache *code, *data;
} core;

static inline void note(accesses *list, int index, int stage)
{
    list->at[list->count].index = index, list->at[list->count++].stage = stage;
}

/* The address of the instruction that was charged last. */
extern uint32_t latest_address;

void model_core(const core *modelled);
instruction *decode_scalar(void *qemu_instruction);

/* Prints a line at each METER_STOP: instructions, pipeline cycles and flash cache misses. */
void charge(const instruction *insn);

/* Stops the run on an access through NULL, a write to flash, or one to IRAM that is no word. */
void charge_access(uint32_t address, bool is_store, bool is_word);

_Noreturn void stop(int status, const char *format, ...);
