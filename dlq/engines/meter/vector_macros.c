/* Prints a GNU as macro for each instruction of a chip. A macro checks its operands, and emits
 * its bytes. */
#include <stdio.h>
#include <string.h>

#include "opcodes.h"

static const char preamble[] =
    ".macro pie_register role, bank, text\n"
    "  .ifndef .Lpie_\\bank\\()_\\text\n"
    "    .error \"bad register \\text\"\n"
    "    .exitm\n"
    "  .endif\n"
    "  .set .Lpie_\\role, .Lpie_\\bank\\()_\\text\n"
    ".endm\n"
    ".macro pie_immediate role, low, high, step, text:vararg\n"
    "  .if (\\text) < \\low || (\\text) > \\high || (\\text) %% \\step\n"
    "    .error \"immediate \\text must be \\low to \\high, in steps of \\step\"\n"
    "  .endif\n"
    "  .set .Lpie_\\role, (\\text) / \\step\n"
    ".endm\n"
    ".macro pie_distinct first, second\n"
    "  .if .Lpie_\\first == .Lpie_\\second\n"
    "    .error \"multiple writes to the same register\"\n"
    "  .endif\n"
    ".endm\n";

static void print_macro(const opcode *op)
{
    const operand *o, *end = op->operands + op->operand_count;
    printf(".macro %s", op->name);
    for (o = op->operands; o < end; o++) printf(" p%c:req", o->role);
    puts("");
    for (o = op->operands; o < end; o++) {
        int count = 1 << o->width, low = o->is_signed ? -count / 2 : o->role == '1';
        if (strchr("ijk01", o->role))
            printf("  pie_immediate %c, %d, %d, %d, \\p%c\n", o->role, low * o->scale,
                   (low + count - 1) * o->scale, o->scale, o->role);
        else
            printf("  pie_register %c, %c, \\p%c\n", o->role, strchr("sdrm", o->role) ? 'a' : 'q',
                   o->role);
        for (const operand *p = op->operands; p < o; p++)
            if (strchr("uzlh", p->role) && strchr("uzlh", o->role))
                printf("  pie_distinct %c, %c\n", p->role, o->role);
    }
    printf("  .set .Lpie_word, %#x", op->code);
    for (o = op->operands; o < end; o++)
        for (int b = 0; b < o->width; b++)
            printf(" | ((.Lpie_%c >> %d & 1) << %d)", o->role, b, o->bit[b]);
    for (int b = 0; b < op->size; b++)
        printf("%s.Lpie_word >> %d & 255", b ? ", " : "\n  .byte ", 8 * b);
    puts("\n.endm");
}

int main(void)
{
    printf(preamble);
    for (int i = 0; i < 32; i++)
        if (unit.register_names[i / 2][i % 2])
            printf(".set .Lpie_a_%s, %d\n", unit.register_names[i / 2][i % 2], i / 2);
    for (int i = 0; i < 8; i++) printf(".set .Lpie_q_q%d, %d\n", i, i);
    for (const opcode *op = list_opcodes(); op->name; op++) print_macro(op);
}
