/* Stands in for ESP-IDF's start-up, heap, clocks and ports, on the host and the emulator. */
#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "driver/uart.h"
#include "driver/usb_serial_jtag.h"
#include "esp_cpu.h"
#include "esp_heap_caps.h"
#include "esp_timer.h"

#ifdef __XTENSA__
uint32_t stand_in_cycles(void)
{
    uint32_t cycles;
    __asm__ volatile("rsr.ccount %0" : "=r"(cycles));
    return cycles;
}

int64_t esp_timer_get_time(void) { return stand_in_cycles() / 240; }

/* QEMU's semihosting call `select_one`. */
static int has_input(TickType_t ticks)
{
    const uint32_t timeout[] = {ticks / 1000, ticks % 1000 * 1000};
    register int a2 __asm__("a2") = 29, a3 __asm__("a3") = STDIN_FILENO;
    register int a4 __asm__("a4") = 1, a5 __asm__("a5") = (int)timeout;
    __asm__ volatile("simcall 0" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
    return a2 > 0;
}
#else
#include <poll.h>

int64_t esp_timer_get_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint32_t stand_in_cycles(void) { return (uint32_t)(esp_timer_get_time() * 240); }

static int has_input(TickType_t ticks)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, (int)ticks) > 0;
}
#endif

void *heap_caps_malloc(size_t size, uint32_t caps)
{
    return caps & MALLOC_CAP_8BIT ? malloc(size) : NULL;
}

void heap_caps_free(void *block) { free(block); }

/* The cable is standard input and output. The program ends when its input does. It is plugged into
 * UART0, or into the chip's own USB port if there is a file `usb`. */
static int is_installed, is_on_usb;
static uint32_t usb_buffer_bytes;

esp_err_t uart_driver_install(uart_port_t port, int rx_bytes, int tx_bytes, int queue_size,
                              void **queue, int interrupt_flags)
{
    enum { FIFO_BYTES = 128 };
    (void)port, (void)queue_size, (void)queue, (void)interrupt_flags;
    is_installed = rx_bytes > FIFO_BYTES && (tx_bytes == 0 || tx_bytes > FIFO_BYTES);
    return is_installed ? ESP_OK : ESP_FAIL;
}

esp_err_t uart_set_baudrate(uart_port_t port, uint32_t baud)
{
    (void)port;
    return baud ? ESP_OK : ESP_FAIL;
}

int uart_read_bytes(uart_port_t port, void *bytes, uint32_t count, TickType_t ticks)
{
    uint32_t done = 0;
    (void)port;
    if (!is_installed) return -1;
    if (is_on_usb) return 0;
    while (done < count && has_input(ticks)) {
        int more = (int)read(STDIN_FILENO, (char *)bytes + done, count - done);
        if (more <= 0) exit(0);
        done += (uint32_t)more;
    }
    return (int)done;
}

int uart_write_bytes(uart_port_t port, const void *bytes, size_t count)
{
    (void)port;
    if (is_on_usb) return (int)count;
    return is_installed ? (int)write(STDOUT_FILENO, bytes, count) : -1;
}

esp_err_t usb_serial_jtag_driver_install(usb_serial_jtag_driver_config_t *config)
{
    usb_buffer_bytes = config->tx_buffer_size;
    return config->rx_buffer_size > 64 && usb_buffer_bytes ? ESP_OK : ESP_FAIL;
}

/* As the real driver, it returns what has come, which may be one packet. */
int usb_serial_jtag_read_bytes(void *bytes, uint32_t most, TickType_t ticks)
{
    if (!usb_buffer_bytes) abort();
    if (!is_on_usb || !has_input(ticks)) return 0;
    int count = (int)read(STDIN_FILENO, bytes, most < 64 ? most : 64);
    if (count <= 0) exit(0);
    return count;
}

int usb_serial_jtag_write_bytes(const void *bytes, size_t count, TickType_t ticks)
{
    (void)ticks;
    if (count > usb_buffer_bytes) return 0;
    return is_on_usb ? (int)write(STDOUT_FILENO, bytes, count) : (int)count;
}

void app_main(void);

int main(void)
{
    is_on_usb = open("usb", O_RDONLY) >= 0;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    app_main();
    return 0;
}
