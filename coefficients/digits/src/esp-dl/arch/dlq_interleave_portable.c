/* Interleaves input rows into a strip, in C. */
#include "dlq_portable.h"

static inline int16_t *zero_columns(int16_t *to, int32_t count, const dlq_columns *columns)
{
    for (; count > 0; count--, to += columns->to_step)
        for (int32_t i = 0; i < columns->length; i++) to[i] = 0;
    return to;
}

void DLQ_PORTABLE_LOOP(dlq_interleave_c)(const dlq_columns *columns)
{
    int32_t length = columns->length, to_step = columns->to_step, from_step = columns->from_step;
    for (int32_t row = 0; row < columns->row_count; row++) {
        const int16_t *from = columns->rows[row];
        int32_t inside = from ? columns->inside : 0;
        int16_t *to = zero_columns(columns->to + row * length, columns->before, columns);
        if (length < 8) {
            for (int32_t i = 0; i < length; i++)
                for (int32_t x = 0; x < inside; x++) to[x * to_step + i] = from[x * from_step + i];
        } else {
            for (int32_t x = 0; x < inside; x++)
                dlq_copy(to + x * to_step, from + x * from_step, length);
        }
        zero_columns(to + inside * to_step, columns->inside - inside + columns->after, columns);
    }
}
