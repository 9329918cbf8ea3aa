/* A microphone that plays the mono 16-bit file sound.wav at a quarter of its level, and then ends
 * the program. It fills the left slot, or the right one if there is a file `right`. With a file
 * `overrun`, the driver loses a buffer. On the emulator, the meter runs between two reads. */
#include "driver/i2s.h"
#include "driver/i2s_std.h"

#ifdef __XTENSA__
#include "meter.h"
#else
#define METER_START() (void)0
#define METER_STOP() (void)0
#endif

enum { RATE_AT = 24, HEADER_BYTES = 44, MOST_DMA_BYTES = 4092 };
static FILE *sound;
static int is_running, reads;
static i2s_event_callbacks_t callbacks;

static int exists(const char *name)
{
    FILE *file = fopen(name, "rb");
    return file && !fclose(file);
}

static esp_err_t open_sound(uint32_t rate, int bits)
{
    uint32_t header[HEADER_BYTES / 4];
    sound = fopen("sound.wav", "rb");
    int has_header = sound && fread(header, sizeof header, 1, sound) == 1;
    return has_header && header[RATE_AT / 4] == rate && bits == 32 ? ESP_OK : ESP_FAIL;
}

static int are_pins_right(int master_clock, int clock, int word_select, int out, int in)
{
#ifdef ARDUINO_ESP32S3_DEV
    return master_clock < 0 && clock == 5 && word_select == 4 && out < 0 && in == 6;
#else
    return master_clock < 0 && clock == 26 && word_select == 25 && out < 0 && in == 33;
#endif
}

static esp_err_t play(int32_t *slots, size_t bytes, size_t *read)
{
    if (reads++) METER_STOP();
    if (!is_running) abort();
    if (reads == 3 && exists("overrun")) callbacks.on_recv_q_ovf(NULL, NULL, NULL);
    static int16_t pcm[MOST_DMA_BYTES / 8];
    const int side = exists("right");
    size_t count = fread(pcm, sizeof *pcm, bytes / 8, sound);
    if (!count) exit(0);
    for (size_t i = 0; i < count; i++, slots += 2) slots[side] = pcm[i] * 16384, slots[!side] = 0;
    *read = 8 * count;
    METER_START();
    return ESP_OK;
}

esp_err_t i2s_new_channel(const i2s_chan_config_t *config, i2s_chan_handle_t *sending,
                          i2s_chan_handle_t *receiving)
{
    int fits = config->dma_desc_num >= 2 && 8 * config->dma_frame_num <= MOST_DMA_BYTES;
    return fits && config->role == I2S_ROLE_MASTER && !sending && receiving ? ESP_OK : ESP_FAIL;
}

esp_err_t i2s_channel_init_std_mode(i2s_chan_handle_t handle, const i2s_std_config_t *config)
{
    (void)handle;
    if (config->slot_cfg.slot_mode != I2S_SLOT_MODE_STEREO ||
        !are_pins_right(config->gpio_cfg.mclk, config->gpio_cfg.bclk, config->gpio_cfg.ws,
                        config->gpio_cfg.dout, config->gpio_cfg.din))
        return ESP_FAIL;
    return open_sound(config->clk_cfg.sample_rate_hz, config->slot_cfg.data_bit_width);
}

esp_err_t i2s_channel_register_event_callback(i2s_chan_handle_t handle,
                                              const i2s_event_callbacks_t *given, void *user)
{
    (void)handle, (void)user;
    callbacks = *given;
    return is_running ? ESP_FAIL : ESP_OK;
}

esp_err_t i2s_channel_enable(i2s_chan_handle_t handle)
{
    (void)handle;
    is_running = sound != NULL;
    return is_running ? ESP_OK : ESP_FAIL;
}

esp_err_t i2s_channel_read(i2s_chan_handle_t handle, void *to, size_t bytes, size_t *read,
                           uint32_t milliseconds)
{
    (void)handle, (void)milliseconds;
    return play(to, bytes, read);
}

esp_err_t i2s_driver_install(i2s_port_t port, const i2s_config_t *config, int queue_size,
                             void *queue)
{
    (void)port, (void)queue_size, (void)queue;
    if (config->mode != (I2S_MODE_MASTER | I2S_MODE_RX) || config->dma_buf_count < 2 ||
        config->communication_format != I2S_COMM_FORMAT_STAND_I2S)
        return ESP_FAIL;
    return open_sound(config->sample_rate, config->bits_per_sample);
}

esp_err_t i2s_set_pin(i2s_port_t port, const i2s_pin_config_t *pins)
{
    (void)port;
    is_running = sound && are_pins_right(pins->mck_io_num, pins->bck_io_num, pins->ws_io_num,
                                         pins->data_out_num, pins->data_in_num);
    return is_running ? ESP_OK : ESP_FAIL;
}

esp_err_t i2s_read(i2s_port_t port, void *to, size_t bytes, size_t *read, TickType_t ticks)
{
    (void)port, (void)ticks;
    return play(to, bytes, read);
}
