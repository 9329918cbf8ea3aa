/* Listens to a microphone, and prints a line of JSON for each detection. */
#include <stdio.h>

#include "freertos/FreeRTOS.h"
#include "freertos/task.h"

#include "microphone.h"
#include "wake_word.h"

enum { SECONDS_UNTIL_DEAF = 3 };

static void print_error(const char *cause) { printf("{\"error\":\"%s\"}\n", cause); }

static void print_json_text(const char *text)
{
    for (; *text; text++) {
        int is_plain = (unsigned char)*text >= ' ' && *text != '"' && *text != '\\';
        printf(is_plain ? "%c" : "\\u%04x", (unsigned char)*text);
    }
}

/* Whole numbers only: ESP-IDF's small printf has no floats and no 64 bits. */
static void on_step(void *user, const dlq_heard *heard)
{
    (void)user;
    if (heard->detected < 0) return;
    unsigned long seconds = (unsigned long)(heard->samples / WAKE_WORD_SAMPLE_RATE);
    int hundredths = (int)(heard->samples % WAKE_WORD_SAMPLE_RATE * 100 / WAKE_WORD_SAMPLE_RATE);
    printf("{\"time\":%lu.%02d,\"class\":%d,\"percent\":%d,\"label\":\"", seconds, hundredths,
           (int)heard->detected, (int)(100 * heard->score + 0.5f));
    print_json_text(wake_word_sound_name(heard->detected));
    puts("\"}");
}

/* The driver delivers samples also where no microphone is connected. */
static void watch_wiring(const int16_t *pcm, size_t count)
{
    enum { LIMIT = SECONDS_UNTIL_DEAF * WAKE_WORD_SAMPLE_RATE };
    static int32_t unchanged;
    static int16_t last;
    for (size_t i = 0; i < count; last = pcm[i++]) {
        if (pcm[i] != last) unchanged = 0;
        if (unchanged < LIMIT && ++unchanged == LIMIT)
            print_error("the microphone is dead silent; check its wires");
    }
}

void app_main(void)
{
    static wake_word_listener listener;
    static int16_t pcm[MICROPHONE_PIECE];
    dlq_context context;
    dlq_status status = dlq_arena_alloc(&context, &wake_word_model);
    if (status != DLQ_OK || !microphone_start(WAKE_WORD_SAMPLE_RATE)) {
        print_error(status != DLQ_OK ? dlq_status_text(status)
                                     : "I2S did not start; check its pins");
        dlq_arena_free(&context);
        return;
    }

    for (;;) {
        size_t count = microphone_read(pcm);
        if (!count) print_error("I2S sent no samples");
        watch_wiring(pcm, count);
        status = wake_word_listen(&context, &listener, pcm, count, on_step, NULL);
        if (status != DLQ_OK) print_error(dlq_status_text(status));
        if (microphone_overran()) {
            print_error("samples were lost: the model is too slow");
            vTaskDelay(1); /* reading no longer waits, and the idle task feeds the watchdog */
        }
    }
}
