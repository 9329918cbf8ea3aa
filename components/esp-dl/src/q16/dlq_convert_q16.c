#include "dlq_q16.h"
#include "dlq_shifted.h"

/* Adding 98304.5 moves every value that fits into 65536..131072. There all floats have one
 * exponent, and the mantissa holds the rounded value, so no conversion or comparison is needed.
 * The product is exact, so a fused multiply-add gives the same bits. */
enum { LOWEST = 0x47800000, MANTISSA_BITS = 23, FRACTION_BITS = 7 };

static inline uint32_t bits_of(float value)
{
    union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits;
}

/* Below 2^MANTISSA_BITS if and only if the value fits. `scale` is a power of two. */
static inline uint32_t lifted(float value, float scale)
{
#if defined(__riscv_float_abi_soft) || defined(__XTENSA_SOFT_FLOAT__)
    /* Without a floating-point unit, the same rounding is far cheaper by hand. */
    enum { ONE = 1 << MANTISSA_BITS, BIAS = 127, ZERO = (1 << 22) + (1 << (FRACTION_BITS - 1)) };
    uint32_t bits = bits_of(value), exponent = bits << 1 >> 24, mantissa = bits % ONE | ONE;
    int32_t shift = 2 * BIAS + MANTISSA_BITS - FRACTION_BITS -
                    (int32_t)(exponent + (bits_of(scale) >> MANTISSA_BITS));
    if (DLQ_LIKELY(shift > 0 && exponent - 1 < 254) || (shift > 31 && !exponent)) {
        uint32_t odd = shift > 31 ? 0 : mantissa >> shift & 1; /* ties go to even */
        uint32_t size =
            shift > 31 ? 0 : (mantissa + (UINT32_C(1) << (shift - 1)) - 1 + odd) >> shift;
        uint32_t result = bits >> 31 ? ZERO - size : ZERO + size;
        if (DLQ_LIKELY(result)) return result; /* below that, floats round more finely */
    }
#endif
    return bits_of(value * scale + 98304.5f) - LOWEST;
}

static inline int16_t lowered(uint32_t bits)
{
    return (int16_t)((int32_t)(bits >> FRACTION_BITS) - 32768);
}

/* Returns whether all values fit. If not, the results are of no use. */
static inline int quantize_run(const float *in, int32_t step, int32_t count, float scale,
                               int16_t *out)
{
    uint32_t seen = 0;
    for (int32_t quads = count / 4; quads > 0; quads--, in += 4 * step, out += 4) {
        uint32_t a = lifted(in[0], scale), b = lifted(in[step], scale);
        uint32_t c = lifted(in[2 * step], scale), d = lifted(in[3 * step], scale);
        out[0] = lowered(a), out[1] = lowered(b), out[2] = lowered(c), out[3] = lowered(d);
        seen |= a | b | c | d;
    }
    for (int32_t i = 0; i < count % 4; i++) {
        uint32_t bits = lifted(in[i * step], scale);
        out[i] = lowered(bits), seen |= bits;
    }
    return !(seen >> MANTISSA_BITS);
}

/* Returns whether all values are accepted. */
static DLQ_SMALL int DLQ_APART(quantize_saturating)(const float *in,
                                                    const dlq_quantize_params *convert,
                                                    const dlq_job *job, int16_t *out)
{
    for (int32_t c = job->c.begin; c < job->c.end; c++) {
        float value = in[dlq_axis_at(job->constants, &convert->map.c, c)];
        uint32_t bits = lifted(value, convert->scale);
        out[c] = lowered(bits);
        if (!(bits >> MANTISSA_BITS)) continue;
        if (convert->refuses) return 0;
        out[c] = value > 0.0f ? INT16_MAX : INT16_MIN;
    }
    return 1;
}

dlq_status dlq_quantize(const void *params, const dlq_job *job)
{
    const dlq_quantize_params *convert = params;
    const dlq_axis *along = &convert->map.c;
    int32_t first = job->c.begin, count = job->c.end - first;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *row = dlq_row(&job->in[0], dlq_axis_at(job->constants, &convert->map.y, y));
        int16_t *out_row = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const float *in = row + dlq_axis_at(job->constants, &convert->map.x, x);
            int16_t *out = out_row + x * convert->map.channels;
            if (!along->table && quantize_run(in + along->start + first * along->step, along->step,
                                              count, convert->scale, out + first))
                continue;
            if (!quantize_saturating(in, convert, job, out)) return DLQ_ERROR_INPUT_RANGE;
        }
    }
    return DLQ_OK;
}

/* Whole rows that lie back to back are one run. */
static inline int32_t rows_in_a_run(const dlq_flat_params *flat, const dlq_job *job,
                                    const dlq_rows *rows)
{
    int is_whole = job->c.end - job->c.begin == flat->row_size;
    return is_whole && (uint32_t)job->y.end <= rows->count ? job->y.end - job->y.begin : 1;
}

dlq_status DLQ_HOT(dlq_quantize_flat)(const void *params, const dlq_job *job)
{
    const dlq_flat_params *flat = params;
    int32_t first = job->c.begin, rows = rows_in_a_run(flat, job, &job->out), y = job->y.begin;
    do {
        const float *in = (const float *)(void *)job->in[0].data + flat->start + y * flat->row_size;
        if (!quantize_run(in + first, 1, rows * (job->c.end - first), flat->scale,
                          (int16_t *)dlq_row(&job->out, y) + first))
            return DLQ_ERROR_INPUT_RANGE;
    } while (DLQ_UNLIKELY((y += rows) < job->y.end));
    return DLQ_OK;
}

static inline void dequantize_run(const int16_t *in, int32_t count, float scale, float *out,
                                  int32_t step)
{
    for (int32_t quads = count / 4; quads > 0; quads--, in += 4, out += 4 * step) {
        float a = in[0], b = in[1], c = in[2], d = in[3];
        out[0] = a * scale, out[step] = b * scale;
        out[2 * step] = c * scale, out[3 * step] = d * scale;
    }
    for (int32_t i = 0; i < count % 4; i++) out[i * step] = (float)in[i] * scale;
}

dlq_status DLQ_APART(dlq_dequantize)(const void *params, const dlq_job *job)
{
    const dlq_dequantize_params *convert = params;
    const dlq_axis along = convert->map.c;
    int32_t first = job->c.begin, count = job->c.end - first;
    float scale = convert->scale;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const int16_t *row = (const int16_t *)dlq_row(&job->in[0], y) + first;
        float *out_row = dlq_row(&job->out, dlq_axis_at(job->constants, &convert->map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const int16_t *in = row + x * convert->map.channels;
            float *out = out_row + dlq_axis_at(job->constants, &convert->map.x, x);
            if (along.table) {
                const int32_t *places = DLQ_TABLE(int32_t, job, along.table) + first;
                for (int32_t c = 0; c < count; c++) out[places[c]] = (float)in[c] * scale;
            } else {
                dequantize_run(in, count, scale, out + along.start + first * along.step,
                               along.step);
            }
        }
    }
    return DLQ_OK;
}

dlq_status DLQ_HOT(dlq_dequantize_flat)(const void *params, const dlq_job *job)
{
    const dlq_flat_params *flat = params;
    int32_t first = job->c.begin, rows = rows_in_a_run(flat, job, &job->in[0]), y = job->y.begin;
    do {
        float *out = (float *)(void *)job->out.data + flat->start + y * flat->row_size;
        dequantize_run((const int16_t *)dlq_row(&job->in[0], y) + first,
                       rows * (job->c.end - first), flat->scale, out + first, 1);
    } while (DLQ_UNLIKELY((y += rows) < job->y.end));
    return DLQ_OK;
}

/* How many pairs of a pixel's values lie in order, and end before the last line. */
static inline int32_t plain_pairs(const dlq_quantize_columns_params *convert,
                                  const dlq_offset_scale *line, const dlq_job *job)
{
    if (convert->map.c.table || convert->map.c.step != 1) return 0;
    const dlq_offset_scale *first = DLQ_TABLE(dlq_offset_scale, job, convert->columns.lines);
    int32_t lines = (int32_t)(first + convert->columns.count - line) - 1;
    return (lines < job->c.end - job->c.begin ? lines : job->c.end - job->c.begin) / 2;
}

dlq_status DLQ_APART(dlq_quantize_columns)(const void *params, const dlq_job *job)
{
    const dlq_quantize_columns_params *convert = params;
    const dlq_map *map = &convert->map;
    uint32_t seen = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *row = dlq_row(&job->in[0], dlq_axis_at(job->constants, &map->y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const float *in = row + dlq_axis_at(job->constants, &map->x, x);
            int32_t first = x * map->channels + job->c.begin;
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + first;
            const dlq_offset_scale *line =
                dlq_column_at(job->constants, &convert->columns, y, first);
            int32_t c = job->c.begin;
            for (int32_t n = plain_pairs(convert, line, job); n > 0;
                 n--, c += 2, line += 2, out += 2) {
                const float *at = in + map->c.start + c;
                uint32_t even = lifted(at[0] - line[0].offset, line[0].scale);
                uint32_t odd = lifted(at[1] - line[1].offset, line[1].scale);
                out[0] = lowered(even), out[1] = lowered(odd), seen |= even | odd;
            }
            for (; c < job->c.end; c++) {
                uint32_t bits =
                    lifted(in[dlq_axis_at(job->constants, &map->c, c)] - line->offset, line->scale);
                *out++ = lowered(bits), seen |= bits;
                line = dlq_next_column(job->constants, &convert->columns, line);
            }
        }
    }
    return seen >> MANTISSA_BITS ? DLQ_ERROR_INPUT_RANGE : DLQ_OK;
}

dlq_status DLQ_APART(dlq_dequantize_columns)(const void *params, const dlq_job *job)
{
    const dlq_dequantize_columns_params *convert = params;
    const dlq_map *map = &convert->map;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        float *row = dlq_row(&job->out, dlq_axis_at(job->constants, &map->y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            float *out = row + dlq_axis_at(job->constants, &map->x, x);
            int32_t first = x * map->channels + job->c.begin;
            const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + first;
            const dlq_offset_scale *line =
                dlq_column_at(job->constants, &convert->columns, y, first);
            int32_t c = job->c.begin, pairs = plain_pairs(convert, line, job);
            for (float *to = out + map->c.start + c; pairs > 0;
                 pairs--, c += 2, line += 2, in += 2, to += 2) {
                float even = in[0], odd = in[1];
                even = even * line[0].scale + line[0].offset,
                odd = odd * line[1].scale + line[1].offset;
                to[0] = even, to[1] = odd;
            }
            for (; c < job->c.end; c++) {
                out[dlq_axis_at(job->constants, &map->c, c)] =
                    (float)*in++ * line->scale + line->offset;
                line = dlq_next_column(job->constants, &convert->columns, line);
            }
        }
    }
    return DLQ_OK;
}

/* With an offset, these two take one value at a time. */

dlq_status dlq_quantize_columns_shifted(const void *params, const dlq_job *job)
{
    const dlq_quantize_columns_params *convert = params;
    const dlq_map *map = &convert->map;
    const float gain = dlq_power_of_two(-job->shifts->out);
    uint32_t seen = 0;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *row = dlq_row(&job->in[0], dlq_axis_at(job->constants, &map->y, y));
        int16_t *out = dlq_row(&job->out, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            for (int32_t c = job->c.begin, at = x * map->channels + c; c < job->c.end; c++, at++) {
                const dlq_offset_scale *line =
                    dlq_column_at(job->constants, &convert->columns, y, at);
                float value = row[dlq_axis_at(job->constants, &map->x, x) +
                                  dlq_axis_at(job->constants, &map->c, c)];
                uint32_t bits = lifted(value - line->offset, line->scale * gain);
                out[at] = lowered(bits), seen |= bits;
            }
        }
    }
    return seen >> MANTISSA_BITS ? DLQ_ERROR_INPUT_RANGE : DLQ_OK;
}

dlq_status dlq_dequantize_columns_shifted(const void *params, const dlq_job *job)
{
    const dlq_dequantize_columns_params *convert = params;
    const dlq_map *map = &convert->map;
    const float gain = dlq_power_of_two(job->shifts->in[0]);
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        float *row = dlq_row(&job->out, dlq_axis_at(job->constants, &map->y, y));
        const int16_t *in = dlq_row(&job->in[0], y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            for (int32_t c = job->c.begin, at = x * map->channels + c; c < job->c.end; c++, at++) {
                const dlq_offset_scale *line =
                    dlq_column_at(job->constants, &convert->columns, y, at);
                row[dlq_axis_at(job->constants, &map->x, x) +
                    dlq_axis_at(job->constants, &map->c, c)] =
                    (float)in[at] * gain * line->scale + line->offset;
            }
        }
    }
    return DLQ_OK;
}
