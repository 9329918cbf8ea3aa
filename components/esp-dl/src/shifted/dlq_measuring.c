/* The offset that one of the caller's inputs needs. dlq/ops/boundary.py has the specification. */
#include "dlq_q16.h"
#include "dlq_shifted.h"

/* As an integer, which orders magnitudes as floats do, and puts NaN above them all. */
static inline uint32_t magnitude_of(float value)
{
    union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits & 0x7fffffffu;
}

/* It brings the peak to between a quarter and a half of the range, as calibration does. */
static int32_t offset_for(uint32_t peak)
{
    const int32_t offset = (int32_t)(peak >> 23) - 126 - 14;
    return !peak || (offset == 1 && peak < magnitude_of(32767.0f)) ? 0 : offset;
}

static int32_t measure(const dlq_rows *input, float scale)
{
    const float *values = (const float *)(const void *)input->data;
    uint32_t peak = 0;
    for (uint32_t i = 0; i < input->count * input->row_bytes / 4; i++) {
        const uint32_t own = magnitude_of(values[i] * scale);
        peak = own > peak ? own : peak;
    }
    return offset_for(peak);
}

int32_t dlq_measure_input(const void *params, const dlq_rows *input)
{
    return measure(input, ((const dlq_quantize_params *)params)->scale);
}

int32_t dlq_measure_flat(const void *params, const dlq_rows *input)
{
    return measure(input, ((const dlq_flat_params *)params)->scale);
}

int32_t dlq_measure_columns(const void *params, const dlq_rows *input)
{
    const dlq_quantize_columns_params *convert = params;
    const dlq_map *map = &convert->map;
    uint32_t peak = 0;
    for (int32_t y = 0; y < convert->rows; y++) {
        const float *row = dlq_row(input, dlq_axis_at(params, &map->y, y));
        for (int32_t at = 0; at < convert->columns.row_size; at++) {
            const dlq_offset_scale *line = dlq_column_at(params, &convert->columns, y, at);
            const float value = row[dlq_axis_at(params, &map->x, at / map->channels) +
                                    dlq_axis_at(params, &map->c, at % map->channels)];
            const uint32_t own = magnitude_of((value - line->offset) * line->scale);
            peak = own > peak ? own : peak;
        }
    }
    return offset_for(peak);
}
