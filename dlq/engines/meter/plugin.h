/* What the meters use of QEMU's plugin API. Its own header differs between QEMU 7 and 10. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t plugin_id;
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, void *));
void qemu_plugin_register_vcpu_insn_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_mem_cb(void *, void (*)(unsigned, uint32_t, uint64_t, void *), int,
                                      int, void *);
size_t qemu_plugin_tb_n_insns(void *), qemu_plugin_insn_size(void *);
void *qemu_plugin_tb_get_insn(void *, size_t), *qemu_plugin_insn_haddr(void *);
uint64_t qemu_plugin_insn_vaddr(void *);
char *qemu_plugin_insn_disas(void *);
bool qemu_plugin_mem_is_store(uint32_t);
unsigned qemu_plugin_mem_size_shift(uint32_t);
