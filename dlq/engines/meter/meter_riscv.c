/* A QEMU plugin that models a RISC-V core's cycles, and runs the P4's vector instructions for
 * trap.S. */
#include <stdio.h>
#include <string.h>

#include "caches.h"
#include "plugin.h"
#include "riscv_core.h"
#include "vector_unit.h"

enum { RESUME = 0x100, MAILBOX = 0x1000, ILLEGAL = 2 }; /* as trap.S lays them out */

typedef struct {
    uint32_t x[32], pc, cause;
} mailbox;

static uint8_t *memory; /* the guest's, in one block from FLASH */

static uint8_t *guest_bytes(uint32_t address, int size, bool is_store)
{
    charge_access(address, size, is_store);
    return memory + (address - FLASH);
}

static uint32_t word_at(uint32_t address)
{
    uint32_t word = 0;
    if (address >= FLASH && address < HANDLER) memcpy(&word, memory + (address - FLASH), 4);
    return word;
}

static bool is_vector(uint32_t word)
{
    return (word & 127) == 0x0b && vector_highest_register(word) >= 0;
}

/* A trap is slow, so each runs all the vector instructions that follow one another. */
static void on_trap(unsigned cpu, void *unused)
{
    static uint32_t sar;
    mailbox *m = (mailbox *)(memory + (HANDLER + MAILBOX - FLASH));
    if (m->cause != ILLEGAL || !is_vector(word_at(m->pc)))
        stop(m->cause == 5 || m->cause == 7 ? BAD_ADDRESS : 100 + m->cause,
             "CPU exception %u at %#x", m->cause, m->pc);
    for (; is_vector(word_at(m->pc)); m->pc += 4) {
        instruction insn = {.address = m->pc, .issue = 1};
        vector_execute(word_at(m->pc), m->x, &sar, guest_bytes, &insn);
        charge(&insn);
    }
}

static void on_execute(unsigned cpu, void *insn) { charge(insn); }

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *unused)
{
    charge_access(address, 1 << qemu_plugin_mem_size_shift(info), qemu_plugin_mem_is_store(info));
}

static void on_translate(plugin_id plugin, void *block)
{
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        void *source = qemu_plugin_tb_get_insn(block, i);
        uint32_t address = qemu_plugin_insn_vaddr(source);
        if (address < FLASH) continue; /* the reset vector */
        if (!memory) memory = (uint8_t *)qemu_plugin_insn_haddr(source) - (address - FLASH);
        if (address == HANDLER + RESUME)
            qemu_plugin_register_vcpu_insn_exec_cb(source, on_trap, 0, NULL);
        if (address >= HANDLER || is_vector(word_at(address))) continue;
        qemu_plugin_register_vcpu_insn_exec_cb(source, on_execute, 0,
                                               decode_scalar(address, word_at(address)));
        qemu_plugin_register_vcpu_mem_cb(source, on_access, 0, 3, NULL);
    }
}

int qemu_plugin_install(plugin_id plugin, const void *info, int argc, char **argv)
{
    configure_caches(argc, argv);
    for (int i = 0; i < argc; i++) sscanf(argv[i], "disturbed=%u", &disturbed_every);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
    return 0;
}
