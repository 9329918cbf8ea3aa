/* Debian's picolibc copies and fills a byte at a time. These move words, as a chip's ROM does. */
#include <stddef.h>
#include <stdint.h>

#pragma GCC optimize "no-tree-loop-distribute-patterns"
typedef uint32_t __attribute__((may_alias)) word;

void *memcpy(void *restrict destination, const void *restrict source, size_t size)
{
    uint8_t *to = destination, *const end = to + size;
    const uint8_t *from = source;
    if (((uintptr_t)to ^ (uintptr_t)from) % 4 == 0) {
        while ((uintptr_t)to % 4 && to < end) *to++ = *from++;
#pragma GCC unroll 4
        for (size_t n = (size_t)(end - to) / 4; n; n--, to += 4, from += 4)
            *(word *)to = *(const word *)from;
    }
    while (to < end) *to++ = *from++;
    return destination;
}

void *memset(void *destination, int value, size_t size)
{
    uint8_t *to = destination, *const end = to + size;
    while ((uintptr_t)to % 4 && to < end) *to++ = (uint8_t)value;
#pragma GCC unroll 4
    for (size_t n = (size_t)(end - to) / 4; n; n--, to += 4)
        *(word *)to = (uint8_t)value * 0x01010101u;
    while (to < end) *to++ = (uint8_t)value;
    return destination;
}
