/* The vector instructions that the emulator knows. Espressif's own kernels run each on silicon, at
 * some width, so no other can be assembled here. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* From ADD to MAC they use the adders. From ADD to MULTIPLY they work lane by lane. */
typedef enum {
    NOP,
    FUNNEL,
    FUNNEL_NEXT,
    ZIP,
    UNZIP,
    ZERO,
    EXTRACT,
    INSERT,
    LARGEST,
    SMALLEST,
    READ_CFG,
    WRITE_CFG,
    WRITE_SAR,
    AND,
    SHIFT_WORDS,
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
    GATHER,
    LOAD_LANES,
    LOAD_QACC,
    STORE,
    STORE_LOW,
    STORE_QACC
} transfer;

/* An operand's role is a letter.
 *   Q registers:  u loaded;  v stored;  z result;  x y sources;  l h updated in place
 *   A registers:  s pointer;  d added to s;  r result;  m source
 *   Immediates:   i added to s;  j k lanes' numbers;  0 and 1 must be that */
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

/* One chip's unit. In a layout each operand is its role, ':' (unsigned) or '-' (signed), its bit
 * positions from the most significant down as base-32 digits, and perhaps a scale. */
typedef struct {
    opcode *table;                     /* it ends with an entry that has no name */
    const char *register_names[16][2]; /* of the core, by their number in an instruction */
    uint8_t registers[16];             /* their own numbers */
    int lane_bytes;                    /* of QACC */
    int late_stage;                    /* of a shift's result, and of a move to the core */
    bool shares_adders, has_cfg, is_whole_words;
} vector_chip;

extern const vector_chip unit;

const opcode *list_opcodes(void);
