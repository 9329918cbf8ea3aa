/* What the vector instructions compute, and the stages in which they read and write. The host is
 * little-endian. Where the manual and silicon may differ, the run stops. */
#include "vector_unit.h"

#include <stdlib.h>
#include <string.h>

#include "opcodes.h"

enum { LANES = 8, QACC_BITS = 40 }; /* the P4 has more bits, which no kernel may need */
enum { TIES_TO_EVEN = 0x60, ANY_LOADS = 2 };

typedef union {
    uint8_t bytes[16];
    int16_t lanes[LANES];
    uint32_t words[4];
} vector;

typedef struct {
    uint32_t word;
    const opcode *op;
    bool is_known, increments, has[128]; /* `has` and `value` go by role */
    int highest, value[128];
    int item_bytes, qacc_half, qacc_part, qacc_bytes; /* as its name says */
} decoded;

static vector q[8];
static int64_t qacc[LANES];
static unsigned sar_byte;
/* As Espressif's libraries leave it. Only 0 is modelled, so a kernel that does not set that stops.
 */
static uint32_t cfg = TIES_TO_EVEN | ANY_LOADS;

static bool matches(const opcode *op, uint32_t word)
{
    for (const operand *o = op->operands; o < op->operands + op->operand_count; o++)
        for (int b = 0; b < o->width; b++) word &= ~(1u << o->bit[b]);
    return word == op->code;
}

static const decoded *decode(uint32_t word)
{
    static decoded known[4093];
    if (!unit.is_whole_words && (word & 14) != 14) word &= 0xffffff;
    decoded *d = &known[word % 4093];
    if (d->is_known && d->word == word) return d;
    const opcode *op = list_opcodes();
    while (op->name && !matches(op, word)) op++;
    *d = (decoded){word, op, true, op->name && strstr(op->name, "incp"),
                   .highest = op->name ? 0 : -1};
    for (const operand *o = op->operands; o < op->operands + op->operand_count; o++) {
        int value = 0;
        for (int b = 0; b < o->width; b++) value |= (word >> o->bit[b] & 1) << b;
        if (o->is_signed && value >> (o->width - 1)) value -= 1 << o->width;
        if (strchr("sdrm", o->role)) value = unit.registers[value];
        if (strchr("sdrm", o->role) && value > d->highest) d->highest = value;
        d->has[o->role] = true, d->value[o->role] = value * o->scale;
    }
    if (op->name) d->item_bytes = atoi(strrchr(op->name, '.') + 1) / 8;
    if (op->transfer == LOAD_QACC || op->transfer == STORE_QACC) {
        const char *rest = strstr(op->name, "qacc") + 5;
        d->qacc_half = rest[0] == 'h', d->qacc_part = rest[2] == 'h';
        d->qacc_bytes = atoi(rest + 4) / 8;
    }
    return d;
}

int vector_highest_register(uint32_t word) { return decode(word)->highest; }

/* The instruction in progress. Its inputs are all read before any result is written. */
static const decoded *d;
static instruction *timing;
static uint32_t *a;
static vector x, y, l, h, v;

static vector read_q(int role)
{
    if (d->has[role]) note(&timing->uses, QR + d->value[role], 1);
    return q[d->value[role]];
}

static void write_q(int role, vector value, int stage)
{
    note(&timing->defines, QR + d->value[role], stage);
    q[d->value[role]] = value;
}

static void write_a(int role, uint32_t value, int stage)
{
    note(&timing->defines, AR + d->value[role], stage);
    a[d->value[role]] = value;
}

static void note_qacc(accesses *list, int stage)
{
    note(list, QACC_L, stage), note(list, QACC_H, stage);
}

static int64_t saturate(int64_t value, int bits)
{
    int64_t high = (INT64_C(1) << (bits - 1)) - 1;
    return value < -high - 1 ? -high - 1 : value > high ? high : value;
}

unsigned disturbed_every;

/* Once disturbed, a kernel's results are wrong in place of unproven. */
static bool is_disturbed(void)
{
    if (unit.has_cfg && cfg && !disturbed_every)
        stop(UNPROVEN, "%s depends on CFG, which is %#x", d->op->name, cfg);
    return unit.has_cfg && cfg;
}

static int shift_below(uint32_t shift, uint32_t limit)
{
    if (is_disturbed()) return 0;
    if (shift >= limit) stop(UNPROVEN, "%s shifts by %u", d->op->name, shift);
    return shift;
}

/* Sixteen bytes of the pair, from byte SAR_BYTE. */
static vector funnel(vector low, vector high)
{
    vector pair[2] = {low, high}, out;
    memcpy(&out, (uint8_t *)pair + sar_byte, sizeof out);
    return out;
}

static int16_t compute_lane(int32_t p, int32_t r, uint32_t sar)
{
    switch (d->op->operation) {
    case ADD:
        return saturate(p + r, 16);
    case SUBTRACT:
        return saturate(p - r, 16);
    case MAX:
        return p > r ? p : r;
    case MIN:
        return p < r ? p : r;
    case AND:
        return p & r;
    default:
        break;
    }
    if (!strstr(d->op->name, "u16")) return p * r >> shift_below(sar, 32);
    const uint32_t product = (uint32_t)(uint16_t)p * (uint16_t)r >> shift_below(sar, 32);
    if (product >> 16) stop(UNPROVEN, "%s overflows", d->op->name);
    return product;
}

static void accumulate(void)
{
    for (int i = 0; i < LANES; i++) {
        qacc[i] += x.lanes[i] * y.lanes[d->has['k'] ? d->value['k'] : i];
        if (qacc[i] != saturate(qacc[i], QACC_BITS)) stop(UNPROVEN, "%s overflows", d->op->name);
    }
    note_qacc(&timing->uses, 2), note_qacc(&timing->defines, 2);
}

static void zip(bool is_reversed)
{
    vector given[2] = {l, h}, made[2];
    const int size = d->item_bytes, count = 16 / size;
    for (int i = 0; i < 2 * count; i++) {
        const int apart = i % 2 * count + i / 2;
        memcpy((uint8_t *)made + size * (is_reversed ? apart : i),
               (uint8_t *)given + size * (is_reversed ? i : apart), size);
    }
    write_q('l', made[0], 1), write_q('h', made[1], 1);
}

static int32_t extreme_lane(int sign)
{
    int32_t found = x.lanes[0];
    for (int i = 0; i < LANES; i++)
        if (sign * x.lanes[i] > sign * found) found = x.lanes[i];
    return found;
}

static void compute(uint32_t *sar)
{
    operation operation = d->op->operation;
    vector z = {0};
    if (unit.shares_adders && operation >= ADD) note(&timing->defines, ADDERS, 2);
    switch (operation) {
    case NOP:
        break;
    case FUNNEL:
        write_q('z', funnel(x, y), 1);
        break;
    case FUNNEL_NEXT:
        write_q('z', funnel(l, y), 1), write_q('l', y, 1);
        break;
    case ZIP:
    case UNZIP:
        zip(operation == UNZIP);
        break;
    case ZERO:
        write_q('z', z, 1);
        break;
    case EXTRACT:
        write_a('r', x.words[d->value['k']], unit.late_stage);
        break;
    case INSERT:
        l.words[d->value['k']] = a[d->value['m']], write_q('l', l, 1);
        break;
    case LARGEST:
    case SMALLEST:
        write_a('r', extreme_lane(operation == LARGEST ? 1 : -1), unit.late_stage);
        break;
    case READ_CFG:
        write_a('r', cfg, unit.late_stage);
        break;
    case WRITE_CFG:
    case WRITE_SAR:
        *(operation == WRITE_CFG ? &cfg : sar) = a[d->value['m']];
        break;
    case SHIFT_WORDS:
        for (int i = 0; i < 4; i++) z.words[i] = (int32_t)x.words[i] >> shift_below(*sar, 32);
        write_q('z', z, 1);
        break;
    case ZERO_QACC:
        memset(qacc, 0, sizeof qacc), note_qacc(&timing->defines, 1);
        break;
    case SHIFT_QACC:
        for (int i = 0; i < LANES; i++) {
            qacc[i] >>=
                shift_below(d->has['m'] ? a[d->value['m']] : (uint32_t)y.lanes[i], QACC_BITS);
            z.lanes[i] = saturate(qacc[i], 16);
        }
        note(&timing->uses, ADDERS, 1), note_qacc(&timing->uses, 1);
        note_qacc(&timing->defines, unit.late_stage), write_q('z', z, unit.late_stage);
        break;
    case MAC:
        accumulate();
        break;
    default:
        for (int i = 0; i < LANES; i++) z.lanes[i] = compute_lane(x.lanes[i], y.lanes[i], *sar);
        write_q('z', z, operation == MULTIPLY ? 2 : 1);
    }
}

/* A half of QACC is four lanes, and moves in two parts. */
static void move_qacc(uint8_t *memory, bool is_store)
{
    const int size = unit.lane_bytes, spare = 64 - 8 * size;
    int64_t *lanes = qacc + 4 * d->qacc_half;
    uint8_t half[40] = {0}, *part = half + 16 * d->qacc_part;
    for (int i = 0; i < 4; i++) memcpy(half + size * i, &lanes[i], size);
    memcpy(is_store ? memory : part, is_store ? part : memory, d->qacc_bytes);
    for (int i = 0; i < 4; i++) {
        uint64_t bits;
        memcpy(&bits, half + size * i, sizeof bits);
        lanes[i] = (int64_t)(bits << spare) >> spare;
    }
    if (is_store || !unit.is_whole_words) note(&timing->uses, QACC_L + d->qacc_half, 1);
    if (!is_store) note(&timing->defines, QACC_L + d->qacc_half, 2);
}

/* Does the instruction's load or store, and returns its size in bytes. */
static int move(guest_memory *memory)
{
    transfer transfer = d->op->transfer;
    uint32_t address = a[d->value['s']];
    int size = transfer == LOAD_LOW || transfer == STORE_LOW ? 8
               : d->qacc_bytes                               ? d->qacc_bytes
               : transfer == GATHER                          ? 4
               : transfer == BROADCAST                       ? 2
                                                             : 16;
    if (transfer == GATHER) address += 4 * (uint16_t)x.lanes[d->value['k']];
    if (transfer == LOAD_USAR && is_disturbed()) address += 2;
    if (address % size && transfer != LOAD_USAR)
        stop(MISALIGNED, "%s is misaligned: %#x", d->op->name, address);
    uint8_t *p = memory(address & -size, size, transfer >= STORE);
    vector u = q[d->value['u']];
    switch (transfer) {
    case LOAD_USAR:
        sar_byte = address & 15, memcpy(&u, p, size);
        break;
    case BROADCAST:
        for (int i = 0; i < LANES; i++) memcpy(&u.lanes[i], p, size);
        break;
    case LOAD_LANES:
        memcpy(&u, p, size);
        for (int i = 0; i < LANES; i++) qacc[i] = u.lanes[i];
        note_qacc(&timing->defines, 2);
        break;
    case STORE:
    case STORE_LOW:
        memcpy(p, &v, size);
        break;
    case GATHER:
        memcpy(&u.words[d->value['j']], p, size);
        break;
    case LOAD_QACC:
    case STORE_QACC:
        move_qacc(p, transfer == STORE_QACC);
        break;
    default:
        memcpy(&u, p, size);
    }
    if (d->has['u']) write_q('u', u, 2);
    return size;
}

void vector_execute(uint32_t word, uint32_t *registers, uint32_t *sar, guest_memory *memory,
                    instruction *out)
{
    d = decode(word), a = registers, timing = out;
    timing->size = d->op->size;
    static unsigned count;
    if (disturbed_every && ++count % disturbed_every == 0) cfg = TIES_TO_EVEN | ANY_LOADS;
    x = read_q('x'), y = read_q('y'), l = read_q('l'), h = read_q('h'), v = read_q('v');
    for (const char *role = "sdm"; *role; role++)
        if (d->has[(int)*role]) note(&timing->uses, AR + d->value[(int)*role], 1);
    compute(sar);
    int size = d->op->transfer ? move(memory) : 0;
    if (d->has['d'] || d->has['i'] || d->increments) {
        int32_t step = d->has['d'] ? (int32_t)a[d->value['d']] : d->has['i'] ? d->value['i'] : size;
        write_a('s', a[d->value['s']] + step, 1);
    }
}
