#include "caches.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint32_t number;
    bool is_dirty;
} line;

typedef struct {
    unsigned sets, ways, line_bytes;
    line *lines; /* in each set the latest comes first */
} cache;

misses missed;
static cache data, code, first;

static void read_cache(cache *into, const char *format, const char *argument)
{
    unsigned bytes;
    if (sscanf(argument, format, &bytes, &into->ways, &into->line_bytes) != 3) return;
    into->sets = bytes / into->ways / into->line_bytes;
    into->lines = calloc(into->sets * into->ways, sizeof(line));
}

void configure_caches(int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        read_cache(&data, "data=%u:%u:%u", arguments[i]);
        read_cache(&code, "code=%u:%u:%u", arguments[i]);
        read_cache(&first, "first=%u:%u:%u", arguments[i]);
    }
}

static bool is_missing(cache *held, uint32_t address, bool dirties)
{
    const uint32_t number = address / held->line_bytes;
    line *ways = held->lines + number % held->sets * held->ways;
    unsigned way = 0;
    while (way < held->ways - 1 && ways[way].number != number) way++;
    const line found = ways[way];
    const bool is_hit = found.number == number;
    missed.written_back += !is_hit && found.is_dirty;
    for (; way; way--) ways[way] = ways[way - 1];
    ways[0] = (line){number, dirties || (is_hit && found.is_dirty)};
    return !is_hit;
}

void touch_code(uint32_t address, region where)
{
    if (where == IN_FLASH) missed.flash += is_missing(code.lines ? &code : &data, address, false);
}

void touch_data(uint32_t address, region where, bool is_store)
{
    const bool passes_on = !first.lines || is_missing(&first, address, false);
    missed.first_level += first.lines && passes_on;
    if (where != INTERNAL && (passes_on || is_store) && is_missing(&data, address, is_store))
        ++*(where == IN_FLASH ? &missed.flash : &missed.psram);
}
