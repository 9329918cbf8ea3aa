#include "chip.h"

#include "driver/uart.h"
#include "esp_cpu.h"
#include "esp_idf_version.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"

enum { BAUD = 460800, RECEIVE_BYTES = 2048, SILENCE_MS = 100 };

/* The driver, and not stdio, which would rewrite line endings. */
int chip_read(void *bytes, size_t count)
{
    return uart_read_bytes(UART_NUM_0, bytes, count, pdMS_TO_TICKS(SILENCE_MS)) == (int)count;
}

void chip_write(const void *bytes, size_t count) { uart_write_bytes(UART_NUM_0, bytes, count); }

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
    ESP_ERROR_CHECK(uart_driver_install(UART_NUM_0, RECEIVE_BYTES, 0, 0, NULL, 0));
    ESP_ERROR_CHECK(uart_set_baudrate(UART_NUM_0, BAUD));
}
