/* An LSTM's cell in 16 bits, as in dlq/core/cells.py. Some trained cells grow without end, so the
 * code is a small float: its steps are 2^-14 up to 1/4, and then double as the cell does. */
#ifndef DLQ_CELL_H
#define DLQ_CELL_H

#include "dlq_fixed.h"

enum { DLQ_LARGEST_CELL = 4095, DLQ_SEGMENT_BITS = 11 };

static inline int32_t dlq_magnitude(int32_t value) { return value < 0 ? -value : value; }

static inline int32_t dlq_signed_as(int32_t size, int32_t like) { return like < 0 ? -size : size; }

/* From a cell times 2^15, which is at most DLQ_LARGEST_CELL. */
static inline int16_t dlq_pack_cell(int32_t cell)
{
    int32_t size = dlq_magnitude(cell);
    int32_t doublings = 19 - __builtin_clz((uint32_t)size | 4096);
    int32_t code = (((size >> doublings) + 1) >> 1) + (doublings << DLQ_SEGMENT_BITS);
    return (int16_t)dlq_signed_as(code, cell);
}

static inline int32_t dlq_unpack_cell(int32_t code)
{
    int32_t size = dlq_min(dlq_magnitude(code), INT16_MAX);
    int32_t doublings = dlq_max((size >> DLQ_SEGMENT_BITS) - 1, 0);
    return dlq_signed_as(2 * (size - (doublings << DLQ_SEGMENT_BITS)) << doublings, code);
}

#endif
