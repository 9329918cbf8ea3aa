/* All that the runner needs of ESP-IDF. */
#ifndef RUNNER_CHIP_H
#define RUNNER_CHIP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns 0 if the line falls silent before `count` bytes have come. A chip with its own USB port
 * listens there and on UART0 in turns, and writes where it last read. */
int chip_read(void *bytes, size_t count);
void chip_write(const void *bytes, size_t count);

/* This core's cycle counter, which wraps. */
uint32_t chip_cycles(void);

/* Lets the idle task feed the watchdog. */
void chip_rest(void);

/* Opens the serial ports. */
void chip_open(void);

#ifdef __cplusplus
}
#endif
#endif
