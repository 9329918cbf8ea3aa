/* The ESP32-S3's vector instructions that the emulator knows, with the chip's own encodings.
 * Each is one that Espressif's own kernels run on silicon, so no other can be assembled here. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* From ADD to MAC they use the adders. From ADD to MULTIPLY they work lane by lane. */
typedef enum {
    NOP,
    FUNNEL,
    FUNNEL_NEXT,
    ZIP,
    ZERO,
    EXTRACT,
    ZERO_QACC,
    SHIFT_QACC,
    ADD,
    SUBTRACT,
    MAX,
    MIN,
    MULTIPLY,
    MAC
} operation;

typedef enum {
    NONE,
    LOAD,
    LOAD_USAR,
    LOAD_LOW,
    BROADCAST,
    LOAD_LANES,
    STORE,
    STORE_LOW,
    STORE_QACC,
    STORE_QACC_TOP
} transfer;

/* An operand's role is a letter.
 *   Q registers:  u loaded;  v stored;  z result;  x y sources;  l h updated in place
 *   A registers:  s pointer;  d added to s;  r result;  m source
 *   Immediates:   i added to s;  k a lane's number;  0 must be zero */
typedef struct {
    int role, is_signed, scale, width, bit[8];
} operand;

typedef struct {
    const char *name;
    operation operation;
    transfer transfer;
    const char *layout;
    uint32_t code;
    int size, operand_count; /* these and the operands are spelled out from the layout */
    operand operands[5];
} opcode;

/* The table, which ends with an entry that has no name. */
const opcode *list_opcodes(void);
