#pragma once

#include <stdint.h>

extern uint8_t stand_in_psram[1 << 22];
#define SOC_EXTRAM_DATA_LOW ((uintptr_t)stand_in_psram)
#define SOC_EXTRAM_DATA_HIGH (SOC_EXTRAM_DATA_LOW + sizeof stand_in_psram)
