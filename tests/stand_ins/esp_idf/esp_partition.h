#pragma once
#include <stddef.h>

#include <stdint.h>

#include "esp_err.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { ESP_PARTITION_TYPE_DATA = 1 } esp_partition_type_t;
typedef enum { ESP_PARTITION_SUBTYPE_ANY = 0xff } esp_partition_subtype_t;
typedef struct {
    size_t size;
    char label[17];
} esp_partition_t;

const esp_partition_t *esp_partition_find_first(esp_partition_type_t type,
                                                esp_partition_subtype_t subtype, const char *label);
esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *to,
                             size_t size);
esp_err_t esp_partition_write(const esp_partition_t *partition, size_t offset, const void *from,
                              size_t size);
esp_err_t esp_partition_erase_range(const esp_partition_t *partition, size_t offset, size_t size);

#ifdef ARDUINO /* as ESP-IDF 4.4 names them */
typedef enum { SPI_FLASH_MMAP_DATA } stand_in_memory;
#define stand_in_unmap spi_flash_munmap
#else
typedef enum { ESP_PARTITION_MMAP_DATA } stand_in_memory;
#define stand_in_unmap esp_partition_munmap
#endif
esp_err_t esp_partition_mmap(const esp_partition_t *partition, size_t offset, size_t size,
                             stand_in_memory memory, const void **bytes, uint32_t *handle);
void stand_in_unmap(uint32_t handle);

#ifdef __cplusplus
}
#endif
