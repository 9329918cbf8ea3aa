/* The component's only way to the heap. Blocks are aligned to 4 bytes; failure is NULL. */
#ifndef DLQ_PORT_MEMORY_H
#define DLQ_PORT_MEMORY_H

#include "dlq.h"

#ifdef ESP_PLATFORM
#include "sdkconfig.h"
#endif

void *dlq_port_alloc_internal(size_t bytes);
void *dlq_port_alloc_external(size_t bytes);

/* Internal RAM first, then PSRAM. */
void *dlq_port_alloc(size_t bytes);

/* Whether the assembly's writes to that memory can be lost, as in PSRAM on an ESP32 before revision
 * 3. The compiler's workaround covers only C. */
#if defined(CONFIG_IDF_TARGET_ESP32) && !defined(DLQ_PORTABLE)
int dlq_port_loses_writes(const void *block);
#else
#define dlq_port_loses_writes(block) 0
#endif

static inline int dlq_loses_writes(const dlq_context *context)
{
    int loses = dlq_port_loses_writes(context->state);
    for (int32_t i = 0; i < context->block_count; i++)
        loses |= dlq_port_loses_writes(context->blocks[i]);
    return loses;
}

void dlq_port_free(void *block);

#endif
