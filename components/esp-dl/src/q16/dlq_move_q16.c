/* Copies. */
#include "dlq_fixed.h"
#include "dlq_q16.h"

static inline void fill_run(int16_t *out, int32_t count, int16_t fill)
{
    DLQ_UNROLL
    for (int32_t c = 0; c < count; c++) out[c] = fill;
}

static inline void copy_strided(int16_t *out, const int16_t *in, int32_t step, int32_t count)
{
    for (int32_t quads = count / 4; quads > 0; quads--, in += 4 * step, out += 4) {
        int16_t a = in[0], b = in[step], c = in[2 * step], d = in[3 * step];
        out[0] = a, out[1] = b, out[2] = c, out[3] = d;
    }
    for (int32_t i = 0; i < count % 4; i++) out[i] = in[i * step];
}

#ifdef DLQ_HAVE_PIE
static inline int are_vectors(const int16_t *out, const int16_t *in, const dlq_runs *runs)
{
    const uintptr_t counts = (uintptr_t)(runs->length | runs->to_step | runs->from_step);
    return ((uintptr_t)out | (uintptr_t)in | 2 * counts) % 16 == 0;
}
#endif

/* Takes every other value, from the first or the second on. Returns 0 if it cannot. */
static inline int unzip_runs(int16_t *out, const int16_t *in, const dlq_runs *runs)
{
#ifdef DLQ_HAVE_PIE
    const int32_t is_odd = (uintptr_t)in / 2 % 2;
    if (!are_vectors(out, in - is_odd, runs)) return 0;
    (is_odd ? dlq_odd_runs_pie : dlq_even_runs_pie)(out, in - is_odd, runs);
    return 1;
#else
    return (void)out, (void)in, (void)runs, 0;
#endif
}

/* Four channels at a time keep their places in registers, while the loop runs over pixels. */
static void DLQ_APART(dlq_copy_listed)(int16_t *out, const int16_t *in, const int32_t *list,
                                       const dlq_runs *runs)
{
    int32_t to_step = runs->to_step, from_step = runs->from_step, c = 0;
    for (; c + 4 <= runs->length; c += 4) {
        const int16_t *a = in + list[c], *b = in + list[c + 1];
        const int16_t *d = in + list[c + 2], *e = in + list[c + 3];
        int16_t *to = out + c;
        for (int32_t left = runs->count; left > 0; left--, to += to_step) {
            int16_t first = *a, second = *b, third = *d, fourth = *e;
            a += from_step, b += from_step, d += from_step, e += from_step;
            to[0] = first, to[1] = second, to[2] = third, to[3] = fourth;
        }
    }
    for (; c < runs->length; c++)
        for (int32_t p = 0; p < runs->count; p++)
            out[p * to_step + c] = in[p * from_step + list[c]];
}

/* Channels `first` to `end` of one pixel. */
static DLQ_COLD void gather_pixel(const dlq_gather_q16_params *gather, const int32_t *list,
                                  const int16_t *in, int16_t *out, int32_t first, int32_t end)
{
    const dlq_axis *along = &gather->map.c;
    if (gather->has_gaps) {
        for (int32_t c = first; c < end; c++) out[c] = list[c] < 0 ? gather->fill : in[list[c]];
    } else if (along->table) {
        DLQ_UNROLL
        for (int32_t c = first; c < end; c++) out[c] = in[list[c]];
    } else if (along->step == 1) {
        dlq_copy(out + first, in + along->start + first, end - first);
    } else {
        copy_strided(out + first, in + along->start + first * along->step, along->step,
                     end - first);
    }
}

/* Each of a pixel's copies is one run along the row. */
static inline void repeat_pixels(const dlq_gather_q16_params *gather, const dlq_job *job,
                                 const int16_t *row, int16_t *out)
{
    const dlq_map *map = &gather->map;
    const int32_t times = gather->repeats, first = job->c.begin;
    for (int32_t x = job->x.begin; x < dlq_min(job->x.end, job->x.begin + times); x++) {
        const dlq_runs runs = {(job->x.end - x + times - 1) / times, job->c.end - first,
                               times * map->channels, map->x.step};
        dlq_copy_runs(out + (x - job->x.begin) * map->channels + first,
                      row + map->x.start + x / times * map->x.step + map->c.start + first, &runs);
    }
}

dlq_status DLQ_APART(dlq_gather_q16)(const void *params, const dlq_job *job)
{
    const dlq_gather_q16_params *gather = params;
    const dlq_map *map = &gather->map;
    const int32_t *list = DLQ_TABLE(int32_t, job, map->c.table);
    int32_t first = job->c.begin, end = job->c.end, pixels = job->x.end - job->x.begin;
    int32_t copied_end = dlq_max(first, dlq_min(end, gather->copied));
    const int is_regular = !map->x.table && !gather->has_gaps && (pixels > 1 || map->c.step == 2) &&
                           copied_end > first;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int32_t source = dlq_axis_at(job->constants, &map->y, y);
        const int16_t *row = dlq_row(&job->in[0], dlq_max(source, 0));
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + job->x.begin * map->channels;
        if (gather->repeats) {
            repeat_pixels(gather, job, row, out);
            continue;
        }
        int is_plain = is_regular && source >= 0;
        if (is_plain) {
            const int16_t *in = row + dlq_axis_at(job->constants, &map->x, job->x.begin);
            const dlq_runs runs = {pixels, copied_end - first, map->channels,
                                   map->x.step * (pixels > 1)};
            if (map->c.table)
                dlq_copy_listed(out + first, in, list + first, &runs);
            else if (map->c.step == 1)
                dlq_copy_runs(out + first, in + map->c.start + first, &runs);
            else
                is_plain = map->c.step == 2 &&
                           unzip_runs(out + first, in + map->c.start + 2 * first, &runs);
        }
        if (is_plain) {
            if (copied_end == end) continue;
            if (gather->fill == 0) {
                dlq_copy_runs(out + copied_end, NULL,
                              &(dlq_runs){pixels, end - copied_end, map->channels, 0});
                continue;
            }
        }
        for (int32_t x = job->x.begin; x < job->x.end; x++, out += map->channels) {
            int32_t offset = dlq_axis_at(job->constants, &map->x, x),
                    filled = source < 0 || offset < 0 ? first : copied_end;
            if (filled > first && !is_plain)
                gather_pixel(gather, list, row + offset, out, first, filled);
            if (filled < end) fill_run(out + filled, end - filled, gather->fill);
        }
    }
    return DLQ_OK;
}

static inline void shift_run(int16_t *out, const int16_t *in, int32_t count, int32_t shift)
{
    for (int32_t pairs = count / 2; pairs > 0; pairs--, in += 2, out += 2) {
        int32_t even = in[0], odd = in[1];
        out[0] = (int16_t)dlq_round_shift(even, shift),
        out[1] = (int16_t)dlq_round_shift(odd, shift);
    }
    if (count % 2) *out = (int16_t)dlq_round_shift(*in, shift);
}

static void shift_runs(int16_t *out, const int16_t *in, const dlq_runs *runs, int32_t shift)
{
#ifdef DLQ_HAVE_PIE
    if (shift <= 15 && are_vectors(out, in, runs)) {
        dlq_shift_runs_pie(out, in, runs, shift);
        return;
    }
#endif
    for (int32_t p = 0; p < runs->count; p++)
        shift_run(out + p * runs->to_step, in + p * runs->from_step, runs->length, shift);
}

dlq_status DLQ_APART(dlq_concat_q16)(const void *params, const dlq_job *job)
{
    const dlq_concat_q16_params *concat = params;
    const int32_t x = job->x.begin, pixels = job->x.end - x, channels = concat->channels;
    for (int32_t i = 0, first = 0; i < concat->input_count; first += concat->widths[i++]) {
        const int32_t width = concat->widths[i], shift = concat->shifts[i];
        const int is_in_place = concat->in_place >> i & 1;
        if (is_in_place && !shift) continue;
        const dlq_runs runs = {pixels, width, channels, is_in_place ? channels : width};
        for (int32_t y = job->y.begin; y < job->y.end; y++) {
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * channels + first;
            const int16_t *in =
                is_in_place ? out : (const int16_t *)dlq_row(&job->in[i], y) + x * width;
            if (shift)
                shift_runs(out, in, &runs, shift);
            else if (pixels == 1)
                dlq_copy(out, in, width);
            else
                dlq_copy_runs(out, in, &runs);
        }
    }
    return DLQ_OK;
}
