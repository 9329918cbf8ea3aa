#pragma once

/* A test that plays an ESP32 with PSRAM defines CONFIG_IDF_TARGET_ESP32 itself. */
