/* What the meters of all chips share. docs/developers/kernels.md gives their error. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { BAD_ADDRESS = 115, MISALIGNED = 116, UNPROVEN = 117, NARROW = 118 }; /* exit statuses */

/* Everything that an instruction can wait for. ADDERS is a unit, not a register. */
enum { AR = 0, FR = 32, MR = 64, ACC = 68, BR, QR, QACC_L = QR + 8, QACC_H, ADDERS, REGISTERS };

/* What is read or written, and in which stage: 1 is execute, 2 is memory. */
typedef struct {
    int count;
    struct {
        uint8_t index, stage;
    } at[10];
} accesses;

typedef enum { STRAIGHT, BRANCH, INDIRECT } flow;
typedef enum { UNMARKED, STARTS, STOPS } marker; /* see meter.h */

typedef struct {
    uint32_t address, size;
    accesses uses, defines;
    int issue; /* cycles */
    flow flow;
    marker marker;
} instruction;

static inline void note(accesses *list, int index, int stage)
{
    list->at[list->count].index = index, list->at[list->count++].stage = stage;
}

extern uint64_t now;
extern uint32_t latest_address; /* of the instruction that was issued last */

/* Waits for the operands. At each METER_STOP it prints the instructions, cycles and misses. */
void issue(const instruction *insn);

_Noreturn void stop(int status, const char *format, ...);

/* Each core has these. The first adds what fetching the instruction costs, and issues it. The
 * second stops the run on an access that would fault on a chip. */
void charge(const instruction *insn);
void charge_access(uint32_t address, int size, bool is_store);
