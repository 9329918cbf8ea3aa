/* A data partition as a dlq_flash. It is all in this header, so that only a program that includes
 * it depends on ESP-IDF's partition component. */
#ifndef DLQ_PARTITION_H
#define DLQ_PARTITION_H

#include "dlq_store.h"
#include "esp_idf_version.h"
#include "esp_partition.h"

/* ESP-IDF 5.1 renamed these. */
#if ESP_IDF_VERSION >= ESP_IDF_VERSION_VAL(5, 1, 0)
#define DLQ_MAP_AS_DATA ESP_PARTITION_MMAP_DATA
#define dlq_end_mapping esp_partition_munmap
#else
#define DLQ_MAP_AS_DATA SPI_FLASH_MMAP_DATA
#define dlq_end_mapping spi_flash_munmap
#endif

typedef struct {
    dlq_flash flash;
    const esp_partition_t *partition;
    uint32_t mappings[2];
    int is_mapped[2];
} dlq_partition;

static inline int dlq_partition_read(dlq_flash *self, size_t at, void *bytes, size_t count)
{
    return esp_partition_read(((dlq_partition *)self)->partition, at, bytes, count) == ESP_OK;
}

static inline int dlq_partition_write(dlq_flash *self, size_t at, const void *bytes, size_t count)
{
    return esp_partition_write(((dlq_partition *)self)->partition, at, bytes, count) == ESP_OK;
}

static inline int dlq_partition_erase(dlq_flash *self, size_t at, size_t count)
{
    return esp_partition_erase_range(((dlq_partition *)self)->partition, at, count) == ESP_OK;
}

static inline const void *dlq_partition_map(dlq_flash *self, int slot, size_t at, size_t count)
{
    dlq_partition *own = (dlq_partition *)self;
    const void *bytes = NULL;
    if (own->is_mapped[slot]) dlq_end_mapping(own->mappings[slot]);
    own->is_mapped[slot] = count && esp_partition_mmap(own->partition, at, count, DLQ_MAP_AS_DATA,
                                                       &bytes, &own->mappings[slot]) == ESP_OK;
    return own->is_mapped[slot] ? bytes : NULL;
}

/* NULL if the partition table has no such label. `own` must outlive the store. */
static inline dlq_flash *dlq_find_partition(dlq_partition *own, const char *label)
{
    own->partition =
        esp_partition_find_first(ESP_PARTITION_TYPE_DATA, ESP_PARTITION_SUBTYPE_ANY, label);
    if (!own->partition) return NULL;
    const dlq_flash flash = {dlq_partition_read, dlq_partition_write, dlq_partition_erase,
                             dlq_partition_map, own->partition->size};
    own->flash = flash, own->is_mapped[0] = own->is_mapped[1] = 0;
    return &own->flash;
}

#endif
