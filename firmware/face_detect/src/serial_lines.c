#include "serial_lines.h"

#include <string.h>

#include "driver/uart.h"
#include "soc/soc_caps.h"
#if SOC_USB_SERIAL_JTAG_SUPPORTED
#include "driver/usb_serial_jtag.h"
#endif

enum { BUFFER_BYTES = 512, LONGEST_LINE = 127 };

/* The drivers keep what is typed while a face is examined. */
void serial_lines_start(void)
{
    ESP_ERROR_CHECK(uart_driver_install(UART_NUM_0, BUFFER_BYTES, 0, 0, NULL, 0));
#if SOC_USB_SERIAL_JTAG_SUPPORTED
    usb_serial_jtag_driver_config_t usb = {.tx_buffer_size = BUFFER_BYTES,
                                           .rx_buffer_size = BUFFER_BYTES};
    ESP_ERROR_CHECK(usb_serial_jtag_driver_install(&usb));
#endif
}

static int read_byte(char *byte)
{
#if SOC_USB_SERIAL_JTAG_SUPPORTED
    if (usb_serial_jtag_read_bytes(byte, 1, 0) > 0) return 1;
#endif
    return uart_read_bytes(UART_NUM_0, byte, 1, 0) > 0;
}

char *serial_line(void)
{
    static char line[LONGEST_LINE + 1];
    static int length, is_spoiled;
    for (char byte; read_byte(&byte);) {
        if (byte == '\b' || byte == 0x7f) {
            while (length && (line[--length] & 0xc0) == 0x80) continue; /* one UTF-8 character */
        } else if (byte != '\r' && byte != '\n') {
            is_spoiled |= length == LONGEST_LINE || !byte;
            if (!is_spoiled && (length || byte != ' ')) line[length++] = byte;
        } else if (length || is_spoiled) {
            while (length && line[length - 1] == ' ') length--;
            line[length] = '\0';
            if (is_spoiled) strcpy(line, "?");
            length = is_spoiled = 0;
            return line;
        }
    }
    return NULL;
}
