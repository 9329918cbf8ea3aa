/* Interpolates a table. */
#ifndef DLQ_TABLE_H
#define DLQ_TABLE_H

#include "dlq_fixed.h"
#include "dlq_q16.h"

typedef struct {
    const dlq_stretch *stretches;
    const int16_t *values;
    int32_t shift;
} dlq_table;

static inline dlq_table dlq_table_of(const dlq_lookup_q16_params *params, const dlq_job *job)
{
    return (dlq_table){DLQ_TABLE(dlq_stretch, job, params->stretches),
                       DLQ_TABLE(int16_t, job, params->values), params->shift};
}

DLQ_INLINE int32_t dlq_look_up(const dlq_table *table, int32_t x, int is_even)
{
    if (is_even) {
        const int16_t *pair = table->values + (x >> table->shift);
        int32_t within = x & ((1 << table->shift) - 1);
        return pair[0] + dlq_round_shift((pair[1] - pair[0]) * within, table->shift);
    }
    const dlq_stretch *stretch = table->stretches + (x >> 9);
    uint32_t place = (uint32_t)x * stretch->step + stretch->origin;
    const int16_t *pair = table->values + (place >> 15);
    return pair[0] + dlq_round_shift((pair[1] - pair[0]) * (int32_t)(place & 0x7fff), 15);
}

#endif
