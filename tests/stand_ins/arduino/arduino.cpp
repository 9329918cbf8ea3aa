// The Arduino core's main task, with standard output as the serial port.
#include <cstdarg>
#include <cstdio>

#include "Arduino.h"
#include "freertos/task.h"

HardwareSerial Serial;
static bool has_begun;

void HardwareSerial::begin(unsigned long baud) { has_begun = baud > 0; }

void HardwareSerial::println(const char *text) { printf("%s\r\n", text); }

void HardwareSerial::printf(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (has_begun) vprintf(format, values);
    va_end(values);
}

void delay(uint32_t milliseconds) { vTaskDelay(pdMS_TO_TICKS(milliseconds)); }

extern "C" void app_main()
{
    for (setup();;) loop();
}
