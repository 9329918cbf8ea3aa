/* Starts the task that a model runs in. */
#pragma once

#ifdef ESP_PLATFORM
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#else
#include <thread>
#endif

namespace esphome::dlq
{

/* The main loop has core 1, and priority 1. dlq's helper goes there with this task's priority, so
 * the two take turns. */
inline bool start_task(void (*work)(void *), void *argument)
{
#ifdef ESP_PLATFORM
    constexpr int STACK_BYTES = 8192, PRIORITY = 1, CORE = 0;
    TaskHandle_t task;
    return xTaskCreatePinnedToCore(work, "dlq model", STACK_BYTES, argument, PRIORITY, &task,
                                   CORE) == pdPASS;
#else
    std::thread(work, argument).detach();
    return true;
#endif
}

} // namespace esphome::dlq
