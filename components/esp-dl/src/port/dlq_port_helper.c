/* The second core: a FreeRTOS task on the chip, a thread on a host, nothing elsewhere. */
#include "dlq.h"
#include "dlq_port_memory.h"

#if defined(ESP_PLATFORM)
#include "freertos/FreeRTOS.h"
#include "freertos/semphr.h"
#include "freertos/task.h"
#endif

#if defined(ESP_PLATFORM) && portNUM_PROCESSORS > 1

enum { STACK_BYTES = 3072 };

typedef struct {
    dlq_helper base;
    TaskHandle_t task;
    SemaphoreHandle_t started, finished;
    void (*work)(void *); /* NULL asks the task to end */
    void *argument;
} task_helper;

static void serve(void *argument)
{
    task_helper *helper = argument;
    while (xSemaphoreTake(helper->started, portMAX_DELAY), helper->work) {
        helper->work(helper->argument);
        xSemaphoreGive(helper->finished);
    }
    xSemaphoreGive(helper->finished);
    vTaskDelete(NULL);
}

static void start_work(dlq_helper *self, void (*work)(void *), void *argument)
{
    task_helper *helper = (task_helper *)self;
    helper->work = work, helper->argument = argument;
    xSemaphoreGive(helper->started);
}

static void finish_work(dlq_helper *self)
{
    xSemaphoreTake(((task_helper *)self)->finished, portMAX_DELAY);
}

dlq_helper *dlq_helper_create(void)
{
    task_helper *helper = dlq_port_alloc_internal(sizeof *helper);
    if (!helper) return NULL;
    *helper = (task_helper){.base = {start_work, finish_work},
                            .started = xSemaphoreCreateBinary(),
                            .finished = xSemaphoreCreateBinary()};
    if (helper->started && helper->finished &&
        xTaskCreatePinnedToCore(serve, "dlq", STACK_BYTES, helper, uxTaskPriorityGet(NULL),
                                &helper->task, 1 - xPortGetCoreID()) == pdPASS)
        return &helper->base;
    helper->task = NULL;
    dlq_helper_destroy(&helper->base);
    return NULL;
}

void dlq_helper_destroy(dlq_helper *self)
{
    task_helper *helper = (task_helper *)self;
    if (!helper) return;
    if (helper->task) start_work(self, NULL, NULL), finish_work(self);
    if (helper->started) vSemaphoreDelete(helper->started);
    if (helper->finished) vSemaphoreDelete(helper->finished);
    dlq_port_free(helper);
}

#elif !defined(ESP_PLATFORM) && (defined(__linux__) || defined(__APPLE__))
#include <pthread.h>

typedef struct {
    dlq_helper base;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int is_busy;
    void (*work)(void *); /* NULL asks the thread to end */
    void *argument;
} thread_helper;

static void await_busy(thread_helper *helper, int is_busy)
{
    pthread_mutex_lock(&helper->lock);
    while (helper->is_busy != is_busy) pthread_cond_wait(&helper->changed, &helper->lock);
    pthread_mutex_unlock(&helper->lock);
}

static void set_busy(thread_helper *helper, int is_busy)
{
    pthread_mutex_lock(&helper->lock);
    helper->is_busy = is_busy;
    pthread_cond_signal(&helper->changed);
    pthread_mutex_unlock(&helper->lock);
}

static void *serve(void *argument)
{
    thread_helper *helper = argument;
    while (await_busy(helper, 1), helper->work) {
        helper->work(helper->argument);
        set_busy(helper, 0);
    }
    return NULL;
}

static void start_work(dlq_helper *self, void (*work)(void *), void *argument)
{
    thread_helper *helper = (thread_helper *)self;
    helper->work = work, helper->argument = argument;
    set_busy(helper, 1);
}

static void finish_work(dlq_helper *self) { await_busy((thread_helper *)self, 0); }

dlq_helper *dlq_helper_create(void)
{
    thread_helper *helper = dlq_port_alloc_internal(sizeof *helper);
    if (!helper) return NULL;
    *helper = (thread_helper){.base = {start_work, finish_work},
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&helper->thread, NULL, serve, helper) == 0) return &helper->base;
    dlq_port_free(helper);
    return NULL;
}

void dlq_helper_destroy(dlq_helper *self)
{
    thread_helper *helper = (thread_helper *)self;
    if (!helper) return;
    start_work(self, NULL, NULL);
    pthread_join(helper->thread, NULL);
    pthread_cond_destroy(&helper->changed);
    pthread_mutex_destroy(&helper->lock);
    dlq_port_free(helper);
}

#else

dlq_helper *dlq_helper_create(void) { return NULL; }

void dlq_helper_destroy(dlq_helper *helper) { (void)helper; }

#endif
