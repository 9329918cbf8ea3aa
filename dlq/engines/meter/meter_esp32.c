/* A QEMU plugin that models the ESP32's cycles between METER_START and METER_STOP. */
#include "caches.h"
#include "plugin.h"
#include "xtensa_core.h"

const core chip = {.load_cycles = 3, .taken_cycles = 3};

static void on_execute(unsigned cpu, void *insn) { charge(insn); }

static void on_access(unsigned cpu, uint32_t info, uint64_t address, void *data)
{
    charge_access(address, 1 << qemu_plugin_mem_size_shift(info), qemu_plugin_mem_is_store(info));
}

static void on_translate(plugin_id plugin, void *block)
{
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        void *source = qemu_plugin_tb_get_insn(block, i);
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
