#pragma once
#include <stdint.h>
#include <stdlib.h>

struct HardwareSerial {
    void begin(unsigned long baud);
    void println(const char *text);
    __attribute__((format(printf, 2, 3))) void printf(const char *format, ...);
};
extern HardwareSerial Serial;

#define constrain(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))

void delay(uint32_t milliseconds);
void setup();
void loop();
