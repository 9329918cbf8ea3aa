/* The cycles of the ESP32-P4's core, for RV32IMAFC. */
#pragma once
#include "pipeline.h"

/* As dlq/engines/machines.py links a program. The trap handler lies between RAM and PSRAM. */
static const uint32_t FLASH = 0x80000000, RAM = 0x84000000, HANDLER = 0x8c000000,
                      PSRAM = 0x8d000000, END = 0x90000000;

instruction *decode_scalar(uint32_t address, uint32_t word);
