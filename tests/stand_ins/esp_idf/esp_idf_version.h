#pragma once

#ifdef ARDUINO
#define ESP_IDF_VERSION_MAJOR 4 /* under the pinned Arduino core */
#else
#define ESP_IDF_VERSION_MAJOR 5
#endif

#define ESP_IDF_VERSION_VAL(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define ESP_IDF_VERSION ESP_IDF_VERSION_VAL(ESP_IDF_VERSION_MAJOR, 4, 0)
