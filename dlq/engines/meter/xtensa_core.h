/* The cycles of an Xtensa core. */
#pragma once
#include "pipeline.h"

/* As sim.ld lays them out. */
enum { RAM = 0x00100000, DRAM = 0x00140000, FLASH = 0x04000000, PSRAM = 0x08000000 };
enum { END = 0x0c000000 };

typedef struct {
    int load_cycles, taken_cycles;
} core;

extern const core chip;

instruction *decode_scalar(void *qemu_instruction);
