#include "opcodes.h"

#include <stdlib.h>
#include <string.h>

static operand read_operand(const char *text)
{
    operand read = {.role = *text, .is_signed = text[1] == '-', .scale = 1};
    if (strchr("01", *text)) return read;
    read.width = strcspn(text + 2, " *");
    for (int b = 0; b < read.width; b++)
        read.bit[b] = strtol((char[]){text[1 + read.width - b], 0}, NULL, 32);
    if (text[2 + read.width] == '*') read.scale = atoi(text + 3 + read.width);
    return read;
}

const opcode *list_opcodes(void)
{
    for (opcode *op = unit.table; op->name && !op->size; op++) {
        op->size = unit.is_whole_words || (op->code & 14) == 14 ? 4 : 3;
        if (!op->code) op->code = 0x0b | (uint32_t)(op - unit.table) << 26;
        for (const char *c = op->layout; *c; c += strcspn(c, " "), c += *c == ' ')
            op->operands[op->operand_count++] = read_operand(c);
    }
    return unit.table;
}
