/* Between the caller's floats and the codes of LSTM cells. */
#include <float.h>

#include "dlq_cell.h"
#include "dlq_stream.h"

dlq_status DLQ_APART(dlq_read_cells)(const void *params, const dlq_job *job)
{
    const dlq_map map = ((const dlq_read_cells_params *)params)->map;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        const float *row = dlq_row(&job->in[0], dlq_axis_at(job->constants, &map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const float *in = row + dlq_axis_at(job->constants, &map.x, x);
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * map.channels;
            for (int32_t c = job->c.begin, end = job->c.end; c < end; c++) {
                float cell = in[dlq_axis_at(job->constants, &map.c, c)];
                if (DLQ_UNLIKELY(!dlq_is_within(cell, DLQ_LARGEST_CELL))) {
                    if (!dlq_is_within(cell, FLT_MAX)) return DLQ_ERROR_INPUT_RANGE;
                    cell = cell < 0 ? -DLQ_LARGEST_CELL : DLQ_LARGEST_CELL;
                }
                out[c] = dlq_pack_cell((int32_t)(cell * 32768.0f));
            }
        }
    }
    return DLQ_OK;
}

dlq_status DLQ_APART(dlq_write_cells)(const void *params, const dlq_job *job)
{
    const dlq_map map = ((const dlq_write_cells_params *)params)->map;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        float *row = dlq_row(&job->out, dlq_axis_at(job->constants, &map.y, y));
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            const int16_t *in = (const int16_t *)dlq_row(&job->in[0], y) + x * map.channels;
            float *out = row + dlq_axis_at(job->constants, &map.x, x);
            for (int32_t c = job->c.begin, end = job->c.end; c < end; c++)
                out[dlq_axis_at(job->constants, &map.c, c)] =
                    (float)dlq_unpack_cell(in[c]) * (1.0f / 32768);
        }
    }
    return DLQ_OK;
}
