/* Stands in for FreeRTOS, with threads on the host. The emulator can start no task. */
#define _DEFAULT_SOURCE
#include <stdlib.h>

#include "freertos/semphr.h"
#include "freertos/task.h"

struct semaphore {
    int is_given;
};

UBaseType_t uxTaskPriorityGet(TaskHandle_t task) { return (void)task, 1; }

SemaphoreHandle_t xSemaphoreCreateBinary(void) { return calloc(1, sizeof(struct semaphore)); }

SemaphoreHandle_t xSemaphoreCreateMutex(void)
{
    SemaphoreHandle_t mutex = xSemaphoreCreateBinary();
    xSemaphoreGive(mutex);
    return mutex;
}

#ifdef __XTENSA__
void vTaskDelay(TickType_t ticks) { (void)ticks; }

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks)
{
    BaseType_t was_given = semaphore->is_given;
    if (!was_given && ticks == portMAX_DELAY) abort();
    semaphore->is_given = 0;
    return was_given;
}

BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore) { return semaphore->is_given = pdTRUE; }

#else
#include <pthread.h>
#include <time.h>
#include <unistd.h>

struct task {
    TaskFunction_t code;
    void *argument;
};

static pthread_mutex_t kernel = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static __thread TaskHandle_t current;

static void *start_task(void *task)
{
    current = task;
    current->code(current->argument);
    abort(); /* a FreeRTOS task must not return */
}

BaseType_t xTaskCreatePinnedToCore(TaskFunction_t code, const char *name, uint32_t stack_bytes,
                                   void *argument, UBaseType_t priority, TaskHandle_t *created,
                                   BaseType_t core)
{
    pthread_t thread;
    TaskHandle_t task = malloc(sizeof *task);
    (void)name, (void)stack_bytes, (void)priority;
    *task = (struct task){code, argument};
    if (created) *created = task;
    if (core < 0 || core >= portNUM_PROCESSORS) abort();
    return !pthread_create(&thread, NULL, start_task, task) && !pthread_detach(thread);
}

void vTaskDelete(TaskHandle_t task)
{
    if (task) abort(); /* only a task's own end is modelled */
    free(current);
    pthread_exit(NULL);
}

void vTaskDelay(TickType_t ticks) { usleep(1000 * ticks); }

BaseType_t xSemaphoreTake(SemaphoreHandle_t semaphore, TickType_t ticks)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    int64_t nanoseconds = end.tv_nsec + (int64_t)ticks * 1000000;
    end.tv_sec += nanoseconds / 1000000000, end.tv_nsec = nanoseconds % 1000000000;

    pthread_mutex_lock(&kernel);
    while (!semaphore->is_given && !pthread_cond_timedwait(&changed, &kernel, &end)) continue;
    BaseType_t was_given = semaphore->is_given;
    semaphore->is_given = 0;
    pthread_mutex_unlock(&kernel);
    return was_given;
}

BaseType_t xSemaphoreGive(SemaphoreHandle_t semaphore)
{
    pthread_mutex_lock(&kernel);
    semaphore->is_given = 1;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&kernel);
    return pdTRUE;
}
#endif

void vSemaphoreDelete(SemaphoreHandle_t semaphore) { free(semaphore); }
