/* A camera board's partition `gallery`, in the file of that name. As in NOR flash, a write can only
 * clear bits. */
#include <stdio.h>
#include <string.h>

#include "esp_partition.h"

enum { BYTES = 0x20000, SECTOR = 4096 };
static unsigned char flash[BYTES];

const esp_partition_t *esp_partition_find_first(esp_partition_type_t type,
                                                esp_partition_subtype_t subtype, const char *label)
{
    static const esp_partition_t gallery = {BYTES};
    FILE *file = fopen(label, "rb");
    const size_t stored = file ? fread(flash, 1, BYTES, file) : 0;
    (void)type, (void)subtype;
    memset(flash + stored, 0xff, BYTES - stored);
    if (file) fclose(file);
    return strcmp(label, "gallery") ? NULL : &gallery;
}

static esp_err_t keep(void)
{
    FILE *file = fopen("gallery", "wb");
    return fwrite(flash, BYTES, 1, file) && !fclose(file) ? ESP_OK : ESP_FAIL;
}

esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *to, size_t size)
{
    if (offset + size > partition->size) return ESP_FAIL;
    memcpy(to, flash + offset, size);
    return ESP_OK;
}

esp_err_t esp_partition_write(const esp_partition_t *partition, size_t offset, const void *from,
                              size_t size)
{
    if (offset + size > partition->size) return ESP_FAIL;
    for (size_t i = 0; i < size; i++) flash[offset + i] &= ((const unsigned char *)from)[i];
    return keep();
}

esp_err_t esp_partition_erase_range(const esp_partition_t *partition, size_t offset, size_t size)
{
    if (offset + size > partition->size || (offset | size) % SECTOR) return ESP_FAIL;
    memset(flash + offset, 0xff, size);
    return keep();
}
