/* Lines that are typed at the serial port, on UART0 or the chip's own USB port. */
#ifndef SERIAL_LINES_H
#define SERIAL_LINES_H

void serial_lines_start(void);

/* A whole line without the spaces around it, or NULL. It never waits. A line that is too long
 * comes as "?". The text stays until the next call. */
char *serial_line(void);

#endif
