#pragma once
#include <stdint.h>

#include "esp_idf_version.h"

#ifdef __cplusplus
extern "C" {
#endif

uint32_t stand_in_cycles(void);

#if ESP_IDF_VERSION_MAJOR >= 5
#define esp_cpu_get_cycle_count stand_in_cycles
#else
#define esp_cpu_get_ccount stand_in_cycles
#endif

#ifdef __cplusplus
}
#endif
