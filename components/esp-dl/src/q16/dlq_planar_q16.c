/* Depthwise 3x3 on copies of the input's lines, in which neighbouring pixels lie side by side. A
 * line is a row, or a column where those are longer. */
#include "../runtime/dlq_window.h"
#include "dlq_fixed.h"
#include "dlq_q16.h"

enum {
    PLANES = 4,
    CHANNELS = 2 * PLANES,
    LINE = PLANES * DLQ_PLANE_WORDS,
    LONGEST = DLQ_PLANE_WORDS - 2
};

int dlq_planar_c(const dlq_planar_taps *t)
{
    dlq_extremes seen = {0, 0};
    for (int32_t c = 0; c < DLQ_GROUP * t->group_count; c++) {
        const dlq_filter_group *group = t->filters + c / DLQ_GROUP;
        const int16_t *weights = group->weights[c % 2 * 2 + c / 2 % 2];
        for (int32_t p = 0, at = c / 2 * 2 * DLQ_PLANE_WORDS + c % 2; p < t->pixel_count; p++) {
            uint32_t sum = group->bias_low[c % DLQ_GROUP];
            DLQ_UNROLL_TAPS
            for (int tap = 0; tap < 9; tap++)
                sum += (uint32_t)(t->lines[tap / 3][at + 2 * (p + tap % 3)] * weights[tap]);
            t->output[p * t->output_step + c] =
                dlq_clamp_watching((int32_t)sum >> group->shift[0], t->low, t->high, &seen);
        }
    }
    return dlq_reached(seen, t->watch);
}

#ifdef DLQ_HAVE_MAC16
void dlq_fill_line_xtensa(dlq_word *to, const void *from, int32_t step, int32_t count);
#endif

/* From pixels that lie `step` elements apart. With four channels left, it reads two words too many.
 */
static inline void fill_line(dlq_word *to, const void *from, int32_t step, int32_t count)
{
#ifdef DLQ_HAVE_MAC16
    dlq_fill_line_xtensa(to, from, step, count);
#else
    for (int32_t i = 0; i < count; i++)
        for (int plane = 0; plane < PLANES; plane++)
            to[plane * DLQ_PLANE_WORDS + i] = ((const dlq_word *)from)[i * step / 2 + plane];
#endif
}

static const dlq_word zeros[PLANES];

/* Lines from element `first` on. Columns need a whole tensor. */
static inline dlq_rows lines_of(dlq_rows rows, int32_t first, int is_tall, int32_t channels)
{
    rows.data += 2 * first;
    if (is_tall) rows.row_bytes = 2 * (uint32_t)channels, rows.count = UINT32_MAX;
    return rows;
}

static inline void transpose_filters(dlq_filter_group *to, const dlq_filter_group *from)
{
    *to = *from;
    for (int c = 0; c < DLQ_GROUP; c++) {
        DLQ_UNROLL
        for (int i = 0; i < 3; i++) {
            const int above = i + 1 + 2 * (i / 2), below = above % 3 * 3 + above / 3;
            to->weights[c][above] = from->weights[c][below];
            to->weights[c][below] = from->weights[c][above];
        }
    }
}

/* The assembly does not clamp what it watches. The usual kernel writes that line again. */
static DLQ_COLD int run_again(const void *params, const dlq_job *part, int is_tall, int32_t line)
{
    dlq_job own = *part;
    *(is_tall ? &own.x : &own.y) = (dlq_range){line, line + 1};
    own.scratch = (dlq_word *)part->scratch + 3 * LINE;
    return dlq_depthwise_3x3_q16(params, &own) != DLQ_OK;
}

/* For up to CHANNELS, and lines of up to LONGEST pixels. */
static int DLQ_HOT_ON_SCALARS(dlq_planar_part)(const dlq_depthwise_q16_params *layer,
                                               const dlq_job *part, int is_tall,
                                               dlq_planar_taps *taps)
{
    const dlq_window *w = &layer->window;
    const dlq_range along = is_tall ? part->y : part->x, lines = is_tall ? part->x : part->y;
    const int32_t length = 2 + (taps->pixel_count = along.end - along.begin);
    const int32_t pad = is_tall ? w->pad_x : w->pad_y, line_count = is_tall ? w->width : w->height;
    const dlq_span inside = dlq_span_inside(along.begin - (is_tall ? w->pad_y : w->pad_x), length,
                                            1, is_tall ? w->height : w->width);
    const int32_t step = is_tall ? w->width * w->channels : w->channels;
    const dlq_rows in = lines_of(part->in[0], (inside.origin + inside.begin) * step + part->c.begin,
                                 is_tall, w->channels);
    const dlq_rows out =
        lines_of(part->out, along.begin * taps->output_step + part->c.begin, is_tall, w->channels);
    dlq_planar_loop *const loop = DLQ_FUNCTION(dlq_planar_loop, part, layer->planar_loop);
    for (int i = 0; i < 3; i++) {
        dlq_word *line = (dlq_word *)part->scratch + i * LINE;
        if (inside.begin) fill_line(line, zeros, 0, inside.begin);
        if (inside.end < length) fill_line(line + inside.end, zeros, 0, length - inside.end);
        taps->lines[i] = (int16_t *)(void *)line;
    }

    int has_reached = 0;
    for (int32_t at = lines.begin - 2; at < lines.end; at++) {
        int16_t *const newest = taps->lines[0];
        const int32_t source = at + 2 - pad;
        const int is_inside = (uint32_t)source < (uint32_t)line_count;
        taps->lines[0] = taps->lines[1], taps->lines[1] = taps->lines[2], taps->lines[2] = newest;
        fill_line((dlq_word *)(void *)newest + inside.begin,
                  DLQ_LIKELY(is_inside) ? dlq_row(&in, source) : (const void *)zeros,
                  is_inside ? step : 0, inside.end - inside.begin);
        if (DLQ_UNLIKELY(at < lines.begin)) continue;
        taps->output = dlq_row(&out, at);
        if (DLQ_UNLIKELY(loop(taps))) has_reached |= run_again(layer, part, is_tall, at);
    }
    return has_reached;
}

dlq_status DLQ_HOT_ON_SCALARS(dlq_depthwise_planar_q16)(const void *params, const dlq_job *job)
{
    const dlq_depthwise_q16_params *layer = params;
    const dlq_window *w = &layer->window;
    const int32_t rows = job->y.end - job->y.begin;
    if (rows < DLQ_PLANAR_ROWS) return dlq_depthwise_3x3_q16(params, job);
    const int is_tall = dlq_min(rows, LONGEST) > job->x.end - job->x.begin &&
                        job->in[0].count >= (uint32_t)w->height &&
                        job->out.count >= (uint32_t)job->y.end;
    dlq_planar_taps taps;
    taps.output_step = is_tall ? w->out_width * w->channels : w->channels;
    taps.low = layer->low, taps.high = layer->high, taps.watch = job->watch;

    dlq_job part = *job;
    dlq_range *const along = is_tall ? &part.y : &part.x, whole = *along;
    const int32_t pieces = (whole.end - whole.begin + LONGEST - 1) / LONGEST;
    const int32_t piece = (whole.end - whole.begin + pieces - 1) / pieces;
    int has_reached = 0;
    for (; part.c.begin < job->c.end; part.c.begin = part.c.end) {
        dlq_filter_group transposed[CHANNELS / DLQ_GROUP];
        part.c.end = dlq_min(job->c.end, part.c.begin + CHANNELS);
        taps.group_count = (part.c.end - part.c.begin) / DLQ_GROUP;
        taps.filters = DLQ_TABLE(dlq_filter_group, job, layer->filters) + part.c.begin / DLQ_GROUP;
        for (int32_t i = 0; is_tall && i < taps.group_count; i++)
            transpose_filters(transposed + i, taps.filters + i);
        if (is_tall) taps.filters = transposed;
        for (along->begin = whole.begin; along->begin < whole.end; along->begin = along->end) {
            along->end = dlq_min(whole.end, along->begin + piece);
            has_reached |= dlq_planar_part(layer, &part, is_tall, &taps);
        }
    }
    return dlq_status_of(has_reached);
}
