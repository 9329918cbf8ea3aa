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

static inline int16_t dlq_saturate(int32_t value) { return dlq_clamp(value, INT16_MIN, INT16_MAX); }

static inline int32_t dlq_look_up_rise(const dlq_spacing *spacing, const dlq_rise *rises, int32_t x)
{
    const int32_t first = *spacing->first;
    const dlq_rise *from = rises + dlq_clamp(x >> spacing->shift, first, *spacing->last) - first;
    return dlq_saturate(from->value +
                        dlq_round_shift(from->rise * (x & *spacing->mask), spacing->shift));
}

static inline int32_t dlq_pass_gate(const dlq_gate *gate, int32_t x)
{
    const int32_t line = dlq_saturate(dlq_round_shift(x * gate->slope, gate->first_shift));
    const int32_t opening = dlq_clamp(line + gate->offset, INT16_MIN, 0);
    return dlq_saturate(-dlq_saturate(dlq_round_shift(x * opening, gate->second_shift)));
}

/* For a table of any kind. */
static inline int32_t dlq_look_up_any(const dlq_lookup_q16_params *p, const dlq_job *job, int32_t x)
{
    if (p->gate) return dlq_pass_gate(DLQ_TABLE(dlq_gate, job, p->gate), x);
    if (p->rises)
        return dlq_look_up_rise(DLQ_TABLE(dlq_spacing, job, p->spacing),
                                DLQ_TABLE(dlq_rise, job, p->rises), x);
    const dlq_table table = dlq_table_of(p, job);
    return dlq_look_up(&table, x, !p->stretches);
}

#endif
