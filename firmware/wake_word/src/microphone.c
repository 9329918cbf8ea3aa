#include "microphone.h"

#include "driver/i2s_std.h"

static i2s_chan_handle_t channel;
static volatile uint32_t overruns;

static bool count_overrun(i2s_chan_handle_t handle, i2s_event_data_t *event, void *user)
{
    (void)handle, (void)event, (void)user;
    overruns = overruns + 1;
    return false;
}

int microphone_start(uint32_t rate)
{
    i2s_chan_config_t buffers = I2S_CHANNEL_DEFAULT_CONFIG(I2S_NUM_AUTO, I2S_ROLE_MASTER);
    buffers.dma_desc_num = 8, buffers.dma_frame_num = MICROPHONE_PIECE;
    const i2s_std_config_t bus = {
        .clk_cfg = I2S_STD_CLK_DEFAULT_CONFIG(rate),
        .slot_cfg =
            I2S_STD_PHILIPS_SLOT_DEFAULT_CONFIG(I2S_DATA_BIT_WIDTH_32BIT, I2S_SLOT_MODE_STEREO),
        .gpio_cfg = {.mclk = I2S_GPIO_UNUSED,
                     .bclk = MICROPHONE_SCK,
                     .ws = MICROPHONE_WS,
                     .dout = I2S_GPIO_UNUSED,
                     .din = MICROPHONE_SD},
    };
    const i2s_event_callbacks_t callbacks = {.on_recv_q_ovf = count_overrun};
    return i2s_new_channel(&buffers, NULL, &channel) == ESP_OK &&
           i2s_channel_init_std_mode(channel, &bus) == ESP_OK &&
           i2s_channel_register_event_callback(channel, &callbacks, NULL) == ESP_OK &&
           i2s_channel_enable(channel) == ESP_OK;
}

/* The microphone fills one of the two slots, as its L/R pin says. Their sum serves either. */
size_t microphone_read(int16_t *pcm)
{
    static int32_t slots[MICROPHONE_PIECE][2];
    size_t bytes = 0;
    i2s_channel_read(channel, slots, sizeof slots, &bytes, 1000);
    for (size_t i = 0; i < bytes / sizeof *slots; i++) {
        int32_t value = ((slots[i][0] >> 12) + (slots[i][1] >> 12)) * MICROPHONE_GAIN >> 4;
        pcm[i] = (int16_t)(value < INT16_MIN ? INT16_MIN : value > INT16_MAX ? INT16_MAX : value);
    }
    return bytes / sizeof *slots;
}

int microphone_overran(void)
{
    static uint32_t known;
    const uint32_t before = known;
    known = overruns;
    return known != before;
}
