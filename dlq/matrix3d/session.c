/* The allocator for calls from Python. Blocks live until the call has been read back, so Python
 * need not know which arguments a function frees. */
#include <stdlib.h>

#include "dl_lib_matrix3d.h"

static __thread void **newest;
static __thread const char *first_error;

void *dlq_port_alloc(size_t bytes)
{
    void **block = malloc(sizeof *block + bytes);
    if (!block) return NULL;
    *block = newest, newest = block;
    return block + 1;
}

void dlq_port_free(void *block) { (void)block; }

static void remember(const char *cause)
{
    if (!first_error) first_error = cause;
}

void session_begin(void)
{
    dl_lib_set_error_handler(remember);
    first_error = NULL;
}

const char *session_error(void) { return first_error; }

void session_end(void)
{
    while (newest) {
        void **block = newest;
        newest = *block;
        free(block);
    }
}
