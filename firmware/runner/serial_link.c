#include "serial_link.h"

#include <stdint.h>
#include <string.h>

#include "chip.h"
#include "dlq_model.h"

enum { MAGIC = 0x31514c44 /* DLQ1 */, MOST_PAYLOAD = 1024, HEADER_BYTES = 12, CRC_BYTES = 4 };
enum { BEGINS = 1, ENDS = 2, UNEXPECTED = 4, FROM_BOARD = 8 };

typedef struct {
    uint32_t magic, sequence;
    uint16_t length, flags;
    uint8_t payload[MOST_PAYLOAD + CRC_BYTES];
} frame;

static frame received, answer;
static size_t taken, filled;
static int is_given_up; /* `received` already begins the next request */

static uint32_t checksum(const frame *whole)
{
    return dlq_crc32(0, whole, HEADER_BYTES + (size_t)whole->length);
}

static int read_frame(void)
{
    uint8_t byte;
    for (received.magic = 0; received.magic != MAGIC;)
        if (chip_read(&byte, 1)) received.magic = received.magic >> 8 | (uint32_t)byte << 24;
    if (!chip_read((uint8_t *)&received + 4, HEADER_BYTES - 4) || received.length > MOST_PAYLOAD ||
        !chip_read(received.payload, received.length + (size_t)CRC_BYTES))
        return 0;
    uint32_t crc = checksum(&received);
    return memcmp(&crc, received.payload + received.length, CRC_BYTES) == 0;
}

static void write_answer(void)
{
    chip_write(&answer, HEADER_BYTES + (size_t)answer.length + CRC_BYTES);
}

/* The host repeats a frame until it is answered, so a repeat gets the same answer again. */
static void receive(void)
{
    for (taken = 0;;) {
        if (!read_frame()) continue;
        if (!answer.magic || received.sequence != answer.sequence) return;
        write_answer();
    }
}

static void send(uint16_t flags)
{
    answer.magic = MAGIC, answer.sequence = received.sequence;
    answer.length = (uint16_t)filled, answer.flags = flags | FROM_BOARD;
    uint32_t crc = checksum(&answer);
    memcpy(answer.payload + filled, &crc, CRC_BYTES);
    filled = 0;
    write_answer();
}

void link_confirm(void)
{
    if (is_given_up) return;
    send(0);
    receive();
    is_given_up = received.flags & BEGINS;
}

void link_await_request(void)
{
    if (!is_given_up)
        while (receive(), !(received.flags & BEGINS)) send(UNEXPECTED);
    is_given_up = 0;
}

int link_get(void *bytes, size_t count)
{
    for (uint8_t *next = bytes; count && !is_given_up;) {
        if (taken == received.length)
            link_confirm();
        else
            *next++ = received.payload[taken++], count--;
    }
    return !is_given_up;
}

void link_put(const void *bytes, size_t count)
{
    for (const uint8_t *next = bytes; count && !is_given_up;) {
        if (filled == MOST_PAYLOAD)
            link_confirm();
        else
            answer.payload[filled++] = *next++, count--;
    }
}

void link_end_reply(void)
{
    if (!is_given_up) send(ENDS);
}
