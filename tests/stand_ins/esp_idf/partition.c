/* The partitions `gallery` and `models`, one at a time, each in the file of its name. As in NOR
 * flash, a write can only clear bits. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "esp_partition.h"

enum { SECTOR = 4096, ALIGNMENT = 16 };
static const esp_partition_t known[] = {{0x20000, "gallery"}, {0x340000, "models"}};
static unsigned char *flash;
static size_t used; /* all after it is blank, and is filled in only when it is reached */

static void reach(size_t end)
{
    if (end > used) memset(flash + used, 0xff, end - used), used = end;
}

const esp_partition_t *esp_partition_find_first(esp_partition_type_t type,
                                                esp_partition_subtype_t subtype, const char *label)
{
    const esp_partition_t *found = known + !strcmp(label, known[1].label);
    (void)type, (void)subtype;
    if (strcmp(label, found->label)) return NULL;
    flash = malloc(found->size + ALIGNMENT);
    flash += -(uintptr_t)flash % ALIGNMENT;
    const int file = open(label, O_RDONLY);
    used = file < 0 ? 0 : (size_t)read(file, flash, found->size);
    if (file >= 0) close(file);
    if (found == known) reach(found->size);
    return found;
}

static esp_err_t keep(const esp_partition_t *partition)
{
    const int file = open(partition->label, O_WRONLY | O_CREAT, 0644);
    return (size_t)write(file, flash, used) == used && !close(file) ? ESP_OK : ESP_FAIL;
}

esp_err_t esp_partition_read(const esp_partition_t *partition, size_t offset, void *to, size_t size)
{
    if (offset + size > partition->size) return ESP_FAIL;
    if (offset >= used) return memset(to, 0xff, size), ESP_OK;
    reach(offset + size);
    memcpy(to, flash + offset, size);
    return ESP_OK;
}

esp_err_t esp_partition_write(const esp_partition_t *partition, size_t offset, const void *from,
                              size_t size)
{
    if (offset + size > partition->size) return ESP_FAIL;
    reach(offset + size);
    for (size_t i = 0; i < size; i++) flash[offset + i] &= ((const unsigned char *)from)[i];
    return keep(partition);
}

esp_err_t esp_partition_erase_range(const esp_partition_t *partition, size_t offset, size_t size)
{
    if (offset + size > partition->size || (offset | size) % SECTOR) return ESP_FAIL;
    reach(offset + size);
    memset(flash + offset, 0xff, size);
    return keep(partition);
}

esp_err_t esp_partition_mmap(const esp_partition_t *partition, size_t offset, size_t size,
                             stand_in_memory memory, const void **bytes, uint32_t *handle)
{
    (void)memory;
    if (offset + size > partition->size) return ESP_FAIL;
    reach(offset + size);
    *bytes = flash + offset, *handle = 1;
    return ESP_OK;
}

void stand_in_unmap(uint32_t handle) { (void)handle; }
