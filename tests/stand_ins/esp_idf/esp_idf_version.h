#pragma once

#ifdef ARDUINO
#define ESP_IDF_VERSION_MAJOR 4 /* under the pinned Arduino core */
#else
#define ESP_IDF_VERSION_MAJOR 5
#endif
