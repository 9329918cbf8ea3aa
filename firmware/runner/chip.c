#include "chip.h"

#include "driver/uart.h"
#include "esp_cpu.h"
#include "esp_idf_version.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "soc/soc_caps.h"

enum { BAUD = 460800, BUFFER_BYTES = 2048, SILENCE_MS = 100 };

#if SOC_USB_SERIAL_JTAG_SUPPORTED
#include "driver/usb_serial_jtag.h"

enum { USB_PACKET_BYTES = 64 };
static int is_on_usb; /* and not on UART0 */

static int read_usb(uint8_t *bytes, size_t count)
{
    while (count) {
        int more = usb_serial_jtag_read_bytes(bytes, count, pdMS_TO_TICKS(SILENCE_MS));
        if (more <= 0) return 0;
        bytes += more, count -= (size_t)more;
    }
    return 1;
}

static void write_usb(const void *bytes, size_t count)
{
    usb_serial_jtag_write_bytes(bytes, count, pdMS_TO_TICKS(SILENCE_MS));
    /* A computer holds full packets back until a short one follows. dlq skips the extra byte. */
    if (count % USB_PACKET_BYTES == 0)
        usb_serial_jtag_write_bytes("\n", 1, pdMS_TO_TICKS(SILENCE_MS));
}
#endif

/* The drivers, and not stdio, which would rewrite line endings. */
static int read_uart(void *bytes, size_t count)
{
    return uart_read_bytes(UART_NUM_0, bytes, count, pdMS_TO_TICKS(SILENCE_MS)) == (int)count;
}

int chip_read(void *bytes, size_t count)
{
#if SOC_USB_SERIAL_JTAG_SUPPORTED
    if (is_on_usb ? read_usb(bytes, count) : read_uart(bytes, count)) return 1;
    is_on_usb = !is_on_usb; /* each driver keeps what arrives while the other has its turn */
    return 0;
#else
    return read_uart(bytes, count);
#endif
}

void chip_write(const void *bytes, size_t count)
{
#if SOC_USB_SERIAL_JTAG_SUPPORTED
    if (is_on_usb) {
        write_usb(bytes, count);
        return;
    }
#endif
    uart_write_bytes(UART_NUM_0, bytes, count);
}

uint32_t chip_cycles(void)
{
#if ESP_IDF_VERSION_MAJOR >= 5
    return esp_cpu_get_cycle_count();
#else
    return esp_cpu_get_ccount();
#endif
}

void chip_rest(void) { vTaskDelay(1); }

void chip_open(void)
{
    ESP_ERROR_CHECK(uart_driver_install(UART_NUM_0, BUFFER_BYTES, 0, 0, NULL, 0));
    ESP_ERROR_CHECK(uart_set_baudrate(UART_NUM_0, BAUD));
#if SOC_USB_SERIAL_JTAG_SUPPORTED
    usb_serial_jtag_driver_config_t usb = {.tx_buffer_size = BUFFER_BYTES,
                                           .rx_buffer_size = BUFFER_BYTES};
    ESP_ERROR_CHECK(usb_serial_jtag_driver_install(&usb));
#endif
}
