/* The component's only way to the heap. Blocks are aligned to 4 bytes; failure is NULL. */
#ifndef DLQ_PORT_MEMORY_H
#define DLQ_PORT_MEMORY_H

#include <stddef.h>

void *dlq_port_alloc_internal(size_t bytes);

/* Internal RAM first, then PSRAM. */
void *dlq_port_alloc(size_t bytes);

void dlq_port_free(void *block);

#endif
