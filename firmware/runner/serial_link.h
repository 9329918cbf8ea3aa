/* A request and its reply, as reliable byte streams over a noisy serial line.
 * dlq/engines/serial_link.py is the other end, and docs/boards.md has the format. */
#ifndef RUNNER_SERIAL_LINK_H
#define RUNNER_SERIAL_LINK_H

#include <stddef.h>

void link_await_request(void);

/* Returns 0 if the host has given this request up. The calls below then do nothing. */
int link_get(void *bytes, size_t count);

/* Confirms the request before long work, so that the host repeats only a short frame meanwhile. */
void link_confirm(void);

void link_put(const void *bytes, size_t count);
void link_end_reply(void);

#endif
