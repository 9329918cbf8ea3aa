/* The runner on a board: requests come over the serial line, and the model lies in a partition. */
#include "runner.h"

#include <stdio.h>

#include "chip.h"
#include "dlq_partition.h"
#include "requests.h"
#include "serial_link.h"

enum { CYCLES_BETWEEN_RESTS = 1 << 28 }; /* about a second */
enum { PIECE = 512, SEAL = 16 };

static dlq_store store;
static dlq_helper *helper;
static uint64_t lap_cycles;
static uint32_t last_count, unrested_cycles;

int port_get(runner *r, void *bytes, size_t count) { return (void)r, link_get(bytes, count); }

void port_put(runner *r, const void *bytes, size_t count) { (void)r, link_put(bytes, count); }

void port_confirm(runner *r) { (void)r, link_confirm(); }

dlq_helper *port_helper(runner *r) { return (void)r, helper; }

/* Runs between tiles, long before the counter can wrap. Rests are not counted. */
static void count_cycles(void *unused)
{
    const uint32_t elapsed = chip_cycles() - last_count;
    (void)unused;
    last_count += elapsed, lap_cycles += elapsed, unrested_cycles += elapsed;
    if (unrested_cycles < CYCLES_BETWEEN_RESTS) return;
    chip_rest();
    unrested_cycles = 0, last_count = chip_cycles();
}

void port_start_clock(runner *r) { port_lap(r); }

uint64_t port_lap(runner *r)
{
    count_cycles(r);
    const uint64_t cycles = lap_cycles;
    lap_cycles = 0;
    return cycles;
}

static dlq_status open_stored(runner *r, dlq_flash *flash)
{
    const dlq_status status = dlq_store_open(&store, flash, &r->model);
    store.is_for_trials = 1; /* so that `dlq verify` can find what a self-test trips over */
    return status;
}

dlq_status port_load(runner *r, uint32_t bytes)
{
    static uint8_t piece[PIECE];
    dlq_status status = dlq_store_begin(&store, bytes);
    for (uint32_t count; status == DLQ_OK && bytes; bytes -= count) {
        count = bytes < PIECE ? bytes : PIECE;
        if (!link_get(piece, count)) return open_stored(r, store.flash);
        status = dlq_store_write(&store, piece, count);
    }
    if (status == DLQ_OK) status = dlq_store_finish(&store, &r->model);
    r->model.error = store.error;
    return status;
}

void runner_serve(void)
{
    static runner own = {.yield = count_cycles};
    static dlq_partition partition;
    chip_open();
    dlq_flash *flash = dlq_find_partition(&partition, "models");
    own.most_file_bytes = flash ? (uint32_t)flash->bytes - SEAL : 0;
    runner_adopt(&own, open_stored(&own, flash), 0);
    helper = dlq_helper_create();
    if (own.model.file)
        printf("dlq runner: %s, self-test: %s\n", dlq_describe(&own.model).name,
               dlq_status_text(runner_self_test(&own)));
    else
        printf("dlq runner: %s\n", own.model.error);
    for (;;) {
        link_await_request();
        runner_answer(&own);
        link_end_reply();
    }
}

#ifndef ARDUINO
void app_main(void) { runner_serve(); }
#endif
