/* The runner on the emulator. The file `requests` has each one's length and bytes. `replies` gets
 * each one's length, the bytes of stack that timed work reached, and its bytes. The meter prints
 * the times. */
#include <fcntl.h>
#include <unistd.h>

#include "../xtensa/meter.h"
#include "in_memory.h"

enum { STACK_WORDS = 4096, PAINT = 0x5a5aa5a5, OWN_SPILLS = 4, CACHE_BYTES = 1 << 18 };

extern uint8_t __free_flash[], __psram[], __psram_end[];
static volatile uint32_t *painted;

dlq_status port_load(runner *r, uint32_t bytes)
{
    memory_runner *own = (memory_runner *)r;
    const uint8_t *file = own->unread;
    own->unread += bytes;
    return open_file(r, file, bytes);
}

/* The linker puts these in place of the component's own. PSRAM is never given back. */
void *__wrap_dlq_port_alloc_external(size_t bytes)
{
    static uint8_t *top = __psram;
    if (bytes > (size_t)(__psram_end - top)) return malloc(bytes);
    uint8_t *block = top;
    top += (bytes + 3) / 4 * 4;
    return block;
}

void __wrap_dlq_port_free(void *block)
{
    if ((uint8_t *)block < __psram) free(block);
}

/* There is one core, so the second core's half runs first, between marks of its own. */
static void run_half(dlq_helper *self, void (*work)(void *), void *argument)
{
    (void)self;
    METER_STOP();
    METER_START();
    work(argument);
    METER_STOP();
    METER_START();
}

static void await_half(dlq_helper *self) { (void)self; }

dlq_helper *port_helper(runner *r)
{
    static dlq_helper helper = {run_half, await_half};
    return (void)r, &helper;
}

void port_start_clock(runner *r)
{
    (void)r;
    /* Other reads make the caches cold. */
    for (uint32_t i = 32; i <= CACHE_BYTES; i += 32)
        (void)*(volatile const uint8_t *)((uintptr_t)__psram_end - i);
    __asm__ volatile("addi %0, sp, 0" : "=r"(painted));
    for (int i = OWN_SPILLS + 1; i <= STACK_WORDS; i++) painted[-i] = PAINT;
    METER_START();
}

uint64_t port_lap(runner *r)
{
    METER_STOP();
    METER_START();
    return (void)r, 0;
}

static uint32_t stack_bytes(void)
{
    uint32_t depth = painted ? STACK_WORDS : 0;
    while (depth && *(painted - depth) == PAINT) depth--;
    return 4 * depth;
}

/* The first request brings the model, after 8 bytes. It is read to where the meter sees flash. */
static uint8_t *room_for(uint32_t bytes, int is_first)
{
    enum { BEFORE_FILE = 8 };
    uint8_t *room = is_first ? __free_flash : malloc(bytes);
    return is_first ? room + -((uintptr_t)room + BEFORE_FILE) % DLQ_FILE_ALIGNMENT : room;
}

int main(void)
{
    static memory_runner own;
    const int requests = open("requests", O_RDONLY),
              replies = open("replies", O_WRONLY | O_CREAT, 0644);
    uint32_t bytes;
    for (int is_first = 1; read(requests, &bytes, 4) == 4; is_first = 0) {
        uint8_t *request = room_for(bytes, is_first);
        if (!request || read(requests, request, bytes) != (int)bytes) return 2;
        painted = NULL;
        answer(&own, request, bytes);
        const uint32_t header[] = {own.replied, stack_bytes()};
        write(replies, header, sizeof header), write(replies, own.reply, own.replied);
        if (!is_first) free(request);
    }
    return close(replies);
}
