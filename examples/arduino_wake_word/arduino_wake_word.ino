// Prints what any sound model hears from an I2S microphone such as the INMP441. First write its
// library:
//   dlq quantize MODEL --name wake_word --out coefficients/wake_word
#include <driver/i2s.h> // the driver that Arduino cores 2 and 3 both have
#include <wake_word.h>

const int SCK_PIN = 26, WS_PIN = 25, SD_PIN = 33; // on an S3, take 5, 4 and 6
const int GAIN = 4, PIECE = 320;
dlq_context context;
wake_word_listener listener;

void stop(const char *cause)
{
    for (;; delay(1000)) Serial.println(cause);
}

void on_step(void *, const dlq_heard *heard)
{
    if (heard->status != DLQ_OK) Serial.println(dlq_status_text(heard->status));
    if (heard->detected >= 0)
        Serial.printf("%s (%.2f)\n", wake_word_sound_name(heard->detected), heard->score);
#ifndef WAKE_WORD_THRESHOLD // it detects nothing, so its first output must show what it hears
    if (heard->status == DLQ_OK) Serial.printf("%g\n", heard->outputs[0]);
#endif
}

void setup()
{
    Serial.begin(115200);
    dlq_status status = dlq_arena_alloc(&context, &wake_word_model);
    if (status != DLQ_OK) stop(dlq_status_text(status));

    i2s_config_t i2s = {};
    i2s.mode = i2s_mode_t(I2S_MODE_MASTER | I2S_MODE_RX);
    i2s.sample_rate = WAKE_WORD_SAMPLE_RATE;
    i2s.bits_per_sample = I2S_BITS_PER_SAMPLE_32BIT;
    i2s.channel_format = I2S_CHANNEL_FMT_RIGHT_LEFT;
    i2s.communication_format = I2S_COMM_FORMAT_STAND_I2S;
    i2s.dma_buf_count = 8, i2s.dma_buf_len = PIECE;
    const i2s_pin_config_t pins = {I2S_PIN_NO_CHANGE, SCK_PIN, WS_PIN, I2S_PIN_NO_CHANGE, SD_PIN};
    if (i2s_driver_install(I2S_NUM_0, &i2s, 0, NULL) || i2s_set_pin(I2S_NUM_0, &pins))
        stop("I2S did not start; check its pins");
}

void loop()
{
    static int32_t slots[PIECE][2]; // the microphone fills one of the two
    int16_t pcm[PIECE];
    size_t bytes = 0;
    i2s_read(I2S_NUM_0, slots, sizeof slots, &bytes, portMAX_DELAY);
    const size_t count = bytes / sizeof *slots;
    for (size_t i = 0; i < count; i++) {
        int32_t value = ((slots[i][0] >> 12) + (slots[i][1] >> 12)) * GAIN >> 4;
        pcm[i] = constrain(value, INT16_MIN, INT16_MAX);
    }
    wake_word_listen(&context, &listener, pcm, count, on_step, NULL);
}
