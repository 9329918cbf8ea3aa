/* What the host's and the emulator's ports share: a request and its reply lie in memory. */
#ifndef RUNNER_IN_MEMORY_H
#define RUNNER_IN_MEMORY_H

#include <stdlib.h>
#include <string.h>

#include "requests.h"

typedef struct {
    runner base;
    const uint8_t *unread, *end;
    uint8_t *reply;
    size_t replied, reply_room;
} memory_runner;

int port_get(runner *r, void *bytes, size_t count)
{
    memory_runner *own = (memory_runner *)r;
    if (count > (size_t)(own->end - own->unread)) return 0;
    if (count) memcpy(bytes, own->unread, count);
    own->unread += count;
    return 1;
}

void port_put(runner *r, const void *bytes, size_t count)
{
    memory_runner *own = (memory_runner *)r;
    if (own->replied + count > own->reply_room &&
        !(own->reply =
              realloc(own->reply, own->reply_room = (own->replied + count) / 2 * 3 + 4096)))
        abort();
    if (count) memcpy(own->reply + own->replied, bytes, count);
    own->replied += count;
}

void port_confirm(runner *r) { (void)r; }

/* A build may have a model compiled in, which then stands for every file. */
static dlq_status open_file(runner *r, const void *bytes, uint32_t count)
{
#ifdef RUNNER_MODEL
    extern const dlq_model RUNNER_MODEL;
    (void)bytes, (void)count;
    r->model = RUNNER_MODEL;
    return DLQ_OK;
#else
    return dlq_open(&r->model, bytes, count);
#endif
}

static void answer(memory_runner *own, const void *request, size_t bytes)
{
    own->unread = request, own->end = own->unread + bytes, own->replied = 0;
    runner_answer(&own->base);
}

#endif
