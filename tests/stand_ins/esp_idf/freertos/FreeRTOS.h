#pragma once
#include <stddef.h>
#include <stdint.h>

typedef int BaseType_t;
typedef unsigned UBaseType_t;
typedef uint32_t TickType_t;

#define pdFALSE 0
#define pdTRUE 1
#define pdPASS pdTRUE
#define portMAX_DELAY ((TickType_t)0xffffffff)
#define portTICK_PERIOD_MS 1
#define pdMS_TO_TICKS(milliseconds) ((TickType_t)(milliseconds))

/* The emulator has one core and no scheduler. On the host, tasks are threads. */
#ifdef __XTENSA__
#define portNUM_PROCESSORS 1
#else
#define portNUM_PROCESSORS 2
#endif

static inline BaseType_t xPortGetCoreID(void) { return 0; }
