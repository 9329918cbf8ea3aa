#include "dlq_port_memory.h"

#ifdef ESP_PLATFORM
#include "esp_heap_caps.h"

/* Without 8BIT the heap may hand out IRAM, which cannot hold halfwords. Without DMA it may
 * hand out RTC memory, which is slow, and which the S3's vector instructions cannot reach. */
void *dlq_port_alloc_internal(size_t bytes)
{
    return heap_caps_malloc(bytes, MALLOC_CAP_INTERNAL | MALLOC_CAP_8BIT | MALLOC_CAP_DMA);
}

void *dlq_port_alloc_external(size_t bytes)
{
    return heap_caps_malloc(bytes, MALLOC_CAP_SPIRAM | MALLOC_CAP_8BIT);
}

void *dlq_port_alloc(size_t bytes)
{
    void *block = dlq_port_alloc_internal(bytes);
    return block ? block : dlq_port_alloc_external(bytes);
}

void dlq_port_free(void *block) { heap_caps_free(block); }

#ifndef dlq_port_loses_writes
#include "esp_chip_info.h"
#include "soc/soc.h"

int dlq_port_loses_writes(const void *block)
{
    if ((uintptr_t)block < SOC_EXTRAM_DATA_LOW || (uintptr_t)block >= SOC_EXTRAM_DATA_HIGH)
        return 0;
    esp_chip_info_t chip;
    esp_chip_info(&chip);
    int revision = chip.revision; /* ESP-IDF 5 counts hundredths */
    return (revision < 100 ? revision : revision / 100) < 3;
}
#endif

#else
#include <stdlib.h>

void *dlq_port_alloc_internal(size_t bytes) { return malloc(bytes); }

void *dlq_port_alloc_external(size_t bytes) { return malloc(bytes); }

void *dlq_port_alloc(size_t bytes) { return malloc(bytes); }

void dlq_port_free(void *block) { free(block); }

#endif
