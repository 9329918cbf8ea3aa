/* The runner's answers to dlq/engines/runner.py, on a board, the emulator and the host alike.
 * docs/developers/runner.md has the requests and replies. */
#ifndef RUNNER_REQUESTS_H
#define RUNNER_REQUESTS_H

#include "dlq_model.h"

/* All zero at the start, but for what a port sets. */
typedef struct {
    dlq_model model;
    dlq_status status; /* of opening it, and of finding its memory */
    dlq_status tested;
    int is_tested;
    dlq_context context;
    void *fast_memory, *listener;
    struct inference *job;

    void (*yield)(void *runner); /* the port's, if it needs one */
    uint32_t most_file_bytes;    /* likewise, or 0 for no limit */
} runner;

/* Reads one request, and writes its reply. */
void runner_answer(runner *r);

/* Finds memory for `r->model`, which opening gave that status. */
void runner_adopt(runner *r, dlq_status opened, int is_in_blocks);
void runner_release(runner *r);

/* On one core and on two. It runs only once for each model. */
dlq_status runner_self_test(runner *r);

/* What each port defines. */

/* Returns 0 if the request ends early. */
int port_get(runner *r, void *bytes, size_t count);
void port_put(runner *r, const void *bytes, size_t count);
/* The request is read, and long work follows. */
void port_confirm(runner *r);
/* Takes a file of that size from the request, and opens it as `r->model`. */
dlq_status port_load(runner *r, uint32_t bytes);
dlq_helper *port_helper(runner *r);
/* The second returns the time since either was called, in the port's own unit. */
void port_start_clock(runner *r);
uint64_t port_lap(runner *r);

#endif
