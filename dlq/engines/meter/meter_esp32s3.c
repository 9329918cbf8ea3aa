/* A QEMU plugin that models the ESP32-S3's cycles, and runs its vector instructions for trap.S. */
#include <string.h>

#include "caches.h"
#include "plugin.h"
#include "vector_unit.h"
#include "xtensa_core.h"

/* As trap.S lays them out. */
enum { VECTORS = RAM + 0x400, SPILL = VECTORS + 0x180, RESUME = VECTORS + 0x2c0 };
enum { CODE = VECTORS + 0x400, MAILBOX = 0x400 };

typedef struct {
    uint32_t a[16], pc, lcount, lbeg, lend, sar, cause, windowbase, windowstart;
} mailbox;

const core chip = {.load_cycles = 2, .taken_cycles = 2};

static uint8_t *memory; /* the guest's, in one block from address 0 */
static bool has_spilled;

static uint8_t *guest_bytes(uint32_t address, int size, bool is_store)
{
    if (address >= END - 32) stop(BAD_ADDRESS, "bad access to %#x", address);
    charge_access(address, size, is_store);
    return memory + address;
}

static uint32_t word_at(uint32_t address)
{
    uint32_t word = 0;
    if (address < END - 4) memcpy(&word, memory + address, 4);
    return word;
}

/* Whether a caller's window still holds that address register. */
static bool must_spill(const mailbox *m, int highest)
{
    return m->windowstart * 0x101 >> (m->windowbase + 1) & ((1 << highest / 4) - 1);
}

/* A trap is slow, so each runs all the vector instructions that follow one another. */
static void on_trap(unsigned cpu, void *unused)
{
    static uint32_t waiting; /* the instruction that needed a spill */
    mailbox *m = (mailbox *)(memory + MAILBOX);
    if (m->pc >= SPILL && m->pc < CODE) m->pc = waiting;
    int highest = m->cause ? -1 : vector_highest_register(word_at(m->pc));
    if (highest < 0) stop(100 + m->cause, "CPU exception %u at %#x", m->cause, m->pc);
    for (; highest >= 0; highest = vector_highest_register(word_at(m->pc))) {
        if (must_spill(m, highest)) {
            waiting = m->pc, m->pc = SPILL + 8 * (highest / 4 - 1);
            return;
        }
        instruction insn = {.address = m->pc, .issue = 1};
        vector_execute(word_at(m->pc), m->a, &m->sar, guest_bytes, &insn);
        charge(&insn);
        has_spilled = false;
        m->pc += insn.size;
        if (m->pc == m->lend && m->lcount) m->pc = m->lbeg, m->lcount--;
    }
}

/* Window spills are free, as the chip has twice this core's registers. The instruction that
 * caused one runs twice, and counts once. */
static void on_spill(unsigned cpu, void *unused) { has_spilled = true; }

static void on_execute(unsigned cpu, void *decoded)
{
    const instruction *insn = decoded;
    if (!has_spilled || insn->address != latest_address) charge(insn);
    has_spilled = false;
}

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *unused)
{
    if (address < END)
        charge_access(address, 1 << qemu_plugin_mem_size_shift(info),
                      qemu_plugin_mem_is_store(info));
}

static void on_translate(plugin_id plugin, void *block)
{
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        void *source = qemu_plugin_tb_get_insn(block, i);
        uint32_t address = qemu_plugin_insn_vaddr(source);
        if (address >= END) continue; /* the reset vector */
        if (!memory) memory = (uint8_t *)qemu_plugin_insn_haddr(source) - address;
        if (address == RESUME) qemu_plugin_register_vcpu_insn_exec_cb(source, on_trap, 0, NULL);
        if (address < VECTORS) qemu_plugin_register_vcpu_insn_exec_cb(source, on_spill, 0, NULL);
        if (address < CODE || vector_highest_register(word_at(address)) >= 0) continue;
        qemu_plugin_register_vcpu_insn_exec_cb(source, on_execute, 0, decode_scalar(source));
        qemu_plugin_register_vcpu_mem_cb(source, on_access, 0, 3, NULL);
    }
}

int qemu_plugin_install(plugin_id plugin, const void *info, int argc, char **argv)
{
    configure_caches(argc, argv);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
    return 0;
}
