/* Max and average pooling. */
#include "../runtime/dlq_window.h"
#include "dlq_fixed.h"
#include "dlq_q16.h"

enum { AT_ONCE = 5 }; /* inputs of dlq_maxima */

static void DLQ_APART(dlq_fold_maxima)(dlq_maxima *m, int count)
{
    for (int spare = count; spare < AT_ONCE; spare++) m->inputs[spare] = m->inputs[count - 1];
#ifdef DLQ_HAVE_PIE
    uintptr_t all = (uintptr_t)m->output | (uintptr_t)(2 * m->channels);
    for (int i = 0; i < count; i++) all |= (uintptr_t)m->inputs[i];
    if (all % 16 == 0) {
        (count == AT_ONCE ? dlq_maxima_5_pie : dlq_maxima_4_pie)(m);
        return;
    }
#endif
    if (count == AT_ONCE)
        DLQ_MAC16_OR(dlq_maxima_5_xtensa, dlq_maxima_5_c)(m);
    else
        DLQ_MAC16_OR(dlq_maxima_4_xtensa, dlq_maxima_4_c)(m);
}

dlq_status DLQ_APART(dlq_max_pool_q16)(const void *params, const dlq_job *job)
{
    const dlq_window *w = &((const dlq_pool_q16_params *)params)->window;
    int32_t whole_end = dlq_min(job->x.end, dlq_whole_columns_end(w));
    dlq_maxima m;
    m.channels = w->channels, m.step = w->stride_x * w->channels;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dlq_span rows = dlq_rows_inside(w, y);
        for (int32_t x = job->x.begin; x < job->x.end; x += m.pixel_count) {
            dlq_span columns = dlq_columns_inside(w, x);
            m.pixel_count = columns.end - columns.begin == w->kernel_x ? whole_end - x : 1;
            m.output = (int16_t *)dlq_row(&job->out, y) + x * w->channels;
            m.first_step = m.step;
            int held = 0;
            for (int32_t ky = rows.begin; ky < rows.end; ky++) {
                const int16_t *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
                for (int32_t kx = columns.begin; kx < columns.end; kx++) {
                    if (held == AT_ONCE) {
                        dlq_fold_maxima(&m, held);
                        m.inputs[0] = m.output, m.first_step = w->channels, held = 1;
                    }
                    m.inputs[held++] = row + (columns.origin + kx * w->dilation_x) * w->channels;
                }
            }
            if (held) dlq_fold_maxima(&m, held);
        }
    }
    return DLQ_OK;
}

/* The offset makes a division unsigned, so that it rounds one way. */
static inline uint32_t mean_offset(uint32_t count) { return count * 32768u + count / 2; }

enum { LISTED_TAPS = 32 };

/* Sums a pixel's `count` taps onto `start`, and divides. */
static void DLQ_APART(dlq_average_taps)(const int16_t *const *taps, int32_t count, int32_t channels,
                                        uint32_t divisor, int16_t *out)
{
#ifdef DLQ_HAVE_PIE
    /* The product is off by far less than the half that is added to the sum, so its floor is right.
     */
    if (((uintptr_t)out | (uintptr_t)taps[0] | (uintptr_t)(2 * channels)) % 16 == 0) {
        const uint32_t factor = ((UINT32_C(1) << 28) + divisor / 2) / divisor;
        const int16_t factors[] = {(int16_t)(factor & 0x3fff), (int16_t)(factor >> 14),
                                   (int16_t)(((divisor | 1) << 13) / divisor), 1};
        dlq_average_pie(taps, count, channels / DLQ_LANES, factors, out);
        return;
    }
#endif
    uint32_t start = mean_offset(divisor);
    int32_t c = 0;
    for (; c + 4 <= channels; c += 4) {
        uint32_t sums[4] = {start, start, start, start};
        for (int32_t t = 0; t < count; t++) {
            DLQ_UNROLL
            for (int i = 0; i < 4; i++) sums[i] += (uint32_t)taps[t][c + i];
        }
        DLQ_UNROLL
        for (int i = 0; i < 4; i++) out[c + i] = (int16_t)((int32_t)(sums[i] / divisor) - 32768);
    }
    for (; c < channels; c++) {
        uint32_t sum = start;
        for (int32_t t = 0; t < count; t++) sum += (uint32_t)taps[t][c];
        out[c] = (int16_t)((int32_t)(sum / divisor) - 32768);
    }
}

static void average_large(const dlq_window *w, const dlq_rows *in, dlq_span rows, dlq_span columns,
                          uint32_t divisor, int16_t *out)
{
    int32_t step = w->dilation_x * w->channels;
    for (int32_t c = 0; c < w->channels; c++) {
        uint32_t sum = mean_offset(divisor);
        for (int32_t ky = rows.begin; ky < rows.end; ky++) {
            const int16_t *row = dlq_row(in, rows.origin + ky * w->dilation_y);
            int32_t at = columns.origin * w->channels + c;
            DLQ_UNROLL
            for (int32_t kx = columns.begin; kx < columns.end; kx++)
                sum += (uint32_t)row[at + kx * step];
        }
        out[c] = (int16_t)((int32_t)(sum / divisor) - 32768);
    }
}

dlq_status DLQ_APART(dlq_average_pool_q16)(const void *params, const dlq_job *job)
{
    const dlq_pool_q16_params *pool = params;
    const dlq_window *w = &pool->window;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dlq_span rows = dlq_rows_inside(w, y);
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + job->x.begin * w->channels;
        for (int32_t x = job->x.begin; x < job->x.end; x++, out += w->channels) {
            dlq_span columns = dlq_columns_inside(w, x);
            uint32_t divisor = (uint32_t)(DLQ_TABLE(int32_t, job, pool->counts_y)[y] *
                                          DLQ_TABLE(int32_t, job, pool->counts_x)[x]);
            if (w->kernel_y * w->kernel_x > LISTED_TAPS) {
                average_large(w, &job->in[0], rows, columns, divisor, out);
                continue;
            }
            const int16_t *taps[LISTED_TAPS + 1];
            int32_t count = 0;
            for (int32_t ky = rows.begin; ky < rows.end; ky++) {
                const int16_t *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
                for (int32_t kx = columns.begin; kx < columns.end; kx++)
                    taps[count++] = row + (columns.origin + kx * w->dilation_x) * w->channels;
            }
            dlq_average_taps(taps, count, w->channels, divisor, out);
        }
    }
    return DLQ_OK;
}
