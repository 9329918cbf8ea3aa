/* Kernels that move or resample floats. */
#include <string.h>

#include "dlq_float.h"

/* Four at a time, so that the loads fill each other's stalls. */
static void copy_floats(float *to, int32_t to_step, const float *from, int32_t from_step,
                        int32_t count)
{
    for (int32_t quads = count / 4; quads > 0; quads--, to += 4 * to_step, from += 4 * from_step) {
        float a = from[0], b = from[from_step], c = from[2 * from_step], d = from[3 * from_step];
        to[0] = a, to[to_step] = b, to[2 * to_step] = c, to[3 * to_step] = d;
    }
    for (int32_t i = 0; i < count % 4; i++) to[i * to_step] = from[i * from_step];
}

dlq_status dlq_gather_real(const void *params, const dlq_job *job)
{
    const dlq_gather_real_params gather = *(const dlq_gather_real_params *)params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int32_t source = dlq_axis_at(job->constants, &gather.map.y, y);
        const float *row = dlq_row(&job->in[0], source < 0 ? 0 : source);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            int32_t offset = dlq_axis_at(job->constants, &gather.map.x, x);
            float *out = (float *)dlq_row(&job->out, y) + x * gather.map.channels;
            const int32_t first = job->c.begin, end = job->c.end;
            if (!gather.map.c.table && (source | offset) >= 0) {
                copy_floats(out + first, 1,
                            row + offset + dlq_axis_at(job->constants, &gather.map.c, first),
                            gather.map.c.step, end - first);
                continue;
            }
            for (int32_t c = first; c < end; c++) {
                int32_t at = dlq_axis_at(job->constants, &gather.map.c, c);
                out[c] = (source | offset | at) < 0 ? gather.fill : row[offset + at];
            }
        }
    }
    return DLQ_OK;
}

dlq_status dlq_scatter_real(const void *params, const dlq_job *job)
{
    const dlq_map map = ((const dlq_scatter_real_params *)params)->map;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *in = dlq_row(&job->in[0], y);
        float *row = dlq_row(&job->out, dlq_axis_at(job->constants, &map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            float *out = row + dlq_axis_at(job->constants, &map.x, x);
            const float *own = in + x * map.channels;
            const int32_t first = job->c.begin, end = job->c.end;
            if (!map.c.table)
                copy_floats(out + dlq_axis_at(job->constants, &map.c, first), map.c.step,
                            own + first, 1, end - first);
            else
                for (int32_t c = first; c < end; c++)
                    out[DLQ_TABLE(int32_t, job, map.c.table)[c]] = own[c];
        }
    }
    return DLQ_OK;
}

static int are_within(const float *values, int32_t count, float limit)
{
    int are_all = 1;
    for (int32_t i = 0; i < count; i++) are_all &= dlq_is_within(values[i], limit);
    return are_all;
}

dlq_status dlq_read_real(const void *params, const dlq_job *job)
{
    const dlq_read_real_params read = *(const dlq_read_real_params *)params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *row = dlq_row(&job->in[0], dlq_axis_at(job->constants, &read.map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const float *in = row + dlq_axis_at(job->constants, &read.map.x, x);
            int32_t first = x * read.map.channels + job->c.begin;
            float *out = (float *)dlq_row(&job->out, y) + first;
            const dlq_offset_scale *line = dlq_column_at(job->constants, &read.columns, y, first);
            if (read.columns.count == 1 && !read.map.c.table && line->offset == 0 &&
                line->scale == 1) {
                const int32_t count = job->c.end - job->c.begin;
                copy_floats(out, 1, in + dlq_axis_at(job->constants, &read.map.c, job->c.begin),
                            read.map.c.step, count);
                if (!are_within(out, count, read.limit)) return DLQ_ERROR_INPUT_RANGE;
                continue;
            }
            for (int32_t c = job->c.begin; c < job->c.end; c++, out++) {
                *out =
                    (in[dlq_axis_at(job->constants, &read.map.c, c)] - line->offset) * line->scale;
                if (!dlq_is_within(*out, read.limit)) return DLQ_ERROR_INPUT_RANGE;
                line = dlq_next_column(job->constants, &read.columns, line);
            }
        }
    }
    return DLQ_OK;
}

dlq_status dlq_write_real(const void *params, const dlq_job *job)
{
    const dlq_write_real_params write = *(const dlq_write_real_params *)params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        float *row = dlq_row(&job->out, dlq_axis_at(job->constants, &write.map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            float *out = row + dlq_axis_at(job->constants, &write.map.x, x);
            int32_t first = x * write.map.channels + job->c.begin;
            const float *in = (const float *)dlq_row(&job->in[0], y) + first;
            const dlq_offset_scale *line = dlq_column_at(job->constants, &write.columns, y, first);
            for (int32_t c = job->c.begin; c < job->c.end; c++) {
                out[dlq_axis_at(job->constants, &write.map.c, c)] =
                    *in++ * line->scale + line->offset;
                line = dlq_next_column(job->constants, &write.columns, line);
            }
        }
    }
    return DLQ_OK;
}

dlq_status dlq_embed(const void *params, const dlq_job *job)
{
    const dlq_embed_params *embed = params;
    size_t bytes = (size_t)embed->row_bytes;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *tokens = dlq_row(&job->in[0], y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            if (!dlq_is_within(tokens[x], (float)(embed->tokens - 1))) return DLQ_ERROR_INPUT_RANGE;
            int32_t row = (int32_t)tokens[x];
            row += row < 0 ? embed->tokens : 0;
            memcpy((uint8_t *)dlq_row(&job->out, y) + (size_t)x * bytes,
                   DLQ_TABLE(uint8_t, job, embed->table) + (size_t)row * bytes, bytes);
        }
    }
    return DLQ_OK;
}

dlq_status dlq_concat_real(const void *params, const dlq_job *job)
{
    const dlq_concat_real_params *concat = params;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        float *out = (float *)dlq_row(&job->out, y) + job->x.begin * concat->channels;
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            for (int32_t i = 0; i < concat->input_count; i++) {
                int32_t width = concat->widths[i];
                memcpy(out, (const float *)dlq_row(&job->in[i], y) + x * width,
                       (size_t)width * sizeof *out);
                out += width;
            }
        }
    }
    return DLQ_OK;
}

static inline float blend(float first, float second, float weight)
{
    return first + (second - first) * weight;
}

dlq_status dlq_interpolate_real(const void *params, const dlq_job *job)
{
    const dlq_interpolate_real_params *resize = params;
    int32_t channels = resize->channels;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const dlq_blend_real row = DLQ_TABLE(dlq_blend_real, job, resize->rows)[y];
        const float *top = dlq_row(&job->in[0], row.first);
        const float *bottom = dlq_row(&job->in[0], row.second);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const dlq_blend_real column = DLQ_TABLE(dlq_blend_real, job, resize->columns)[x];
            int32_t left = column.first * channels, right = column.second * channels;
            float *out = (float *)dlq_row(&job->out, y) + x * channels;
            for (int32_t c = 0; c < channels; c++)
                out[c] =
                    blend(blend(top[left + c], top[right + c], column.weight),
                          blend(bottom[left + c], bottom[right + c], column.weight), row.weight);
        }
    }
    return DLQ_OK;
}
