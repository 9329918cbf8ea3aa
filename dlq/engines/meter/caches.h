/* The caches in front of flash and PSRAM. They write back, and drop the line used longest ago. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef enum { INTERNAL, IN_FLASH, IN_PSRAM } region;

typedef struct {
    unsigned flash, psram, written_back, first_level;
} misses;

extern misses missed;

/* From the plugin's arguments, each NAME=BYTES:WAYS:LINE. Without `code`, code shares `data`.
 * `first` is one that all data passes before it, internal RAM too. */
void configure_caches(int count, char **arguments);

void touch_code(uint32_t address, region where);
void touch_data(uint32_t address, region where, bool is_store);
