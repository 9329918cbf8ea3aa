/* The part of the older I2S driver that the wake word sketch uses. */
#pragma once
#include "esp_err.h"
#include "freertos/FreeRTOS.h"

#ifdef __cplusplus
extern "C" {
#endif

#define I2S_PIN_NO_CHANGE (-1)
typedef enum { I2S_NUM_0 } i2s_port_t;
typedef enum { I2S_MODE_MASTER = 1, I2S_MODE_RX = 8 } i2s_mode_t;
enum { I2S_BITS_PER_SAMPLE_32BIT = 32, I2S_CHANNEL_FMT_RIGHT_LEFT = 0 };
enum { I2S_COMM_FORMAT_STAND_I2S = 1 };

typedef struct {
    i2s_mode_t mode;
    uint32_t sample_rate;
    int bits_per_sample, channel_format, communication_format, dma_buf_count, dma_buf_len;
} i2s_config_t;

typedef struct {
    int mck_io_num, bck_io_num, ws_io_num, data_out_num, data_in_num;
} i2s_pin_config_t;

esp_err_t i2s_driver_install(i2s_port_t port, const i2s_config_t *config, int queue_size,
                             void *queue);
esp_err_t i2s_set_pin(i2s_port_t port, const i2s_pin_config_t *pins);
esp_err_t i2s_read(i2s_port_t port, void *to, size_t bytes, size_t *read, TickType_t ticks);

#ifdef __cplusplus
}
#endif
