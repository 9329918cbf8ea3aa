#include "pipeline.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "caches.h"
#include "plugin.h"

int qemu_plugin_version = PLUGIN_VERSION;
uint64_t now;
uint32_t latest_address;

void stop(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "meter: at %#x: ", latest_address);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _Exit(status);
}

void issue(const instruction *insn)
{
    static uint64_t started, count, ready[REGISTERS];
    for (int i = 0; i < insn->uses.count; i++) {
        uint64_t from = ready[insn->uses.at[i].index], stage = insn->uses.at[i].stage;
        if (from >= now + stage) now = from - stage + 1;
    }
    for (int i = 0; i < insn->defines.count; i++)
        ready[insn->defines.at[i].index] = now + insn->defines.at[i].stage;
    if (insn->marker == STOPS)
        fprintf(stderr, "meter: %" PRIu64 " %" PRIu64 " %u %u %u %u\n", count, now - started,
                missed.flash, missed.psram, missed.written_back, missed.first_level);
    now += insn->issue, count++;
    latest_address = insn->address;
    if (insn->marker == STARTS) started = now, count = 0, missed = (misses){0};
}
