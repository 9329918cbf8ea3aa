#include "../runtime/dlq_window.h"
#include "dlq_fixed.h"
#include "dlq_q16.h"

/* Folds four pixels into `out`, which may be one of them. */
static inline void max_of_four(int16_t *out, const int16_t *const pixels[4], int32_t channels)
{
    const int16_t *a = pixels[0], *b = pixels[1], *c = pixels[2], *d = pixels[3];
    int32_t i = 0;
    for (; i + 2 <= channels; i += 2) {
        int32_t even = dlq_max(dlq_max(a[i], b[i]), dlq_max(c[i], d[i]));
        int32_t odd = dlq_max(dlq_max(a[i + 1], b[i + 1]), dlq_max(c[i + 1], d[i + 1]));
        out[i] = (int16_t)even, out[i + 1] = (int16_t)odd;
    }
    if (i < channels) out[i] = (int16_t)dlq_max(dlq_max(a[i], b[i]), dlq_max(c[i], d[i]));
}

static void DLQ_HOT(dlq_max_pool_pixel)(const dlq_window *w, const dlq_rows *in, dlq_span rows,
                                        int32_t x, int16_t *out)
{
    dlq_span columns = dlq_columns_inside(w, x);
    const int16_t *pixels[4];
    int held = 0;
    for (int32_t ky = rows.begin; ky < rows.end; ky++) {
        const int16_t *row = dlq_row(in, rows.origin + ky * w->dilation_y);
        for (int32_t kx = columns.begin; kx < columns.end; kx++) {
            if (held == 4) {
                max_of_four(out, pixels, w->channels);
                pixels[0] = out, held = 1;
            }
            pixels[held++] = row + (columns.origin + kx * w->dilation_x) * w->channels;
        }
    }
    if (held == 0) return;
    for (; held < 4; held++) pixels[held] = pixels[0];
    max_of_four(out, pixels, w->channels);
}

dlq_status DLQ_HOT(dlq_max_pool_q16)(const void *params, const dlq_job *job)
{
    const dlq_window *w = &((const dlq_pool_q16_params *)params)->window;
    int32_t channels = w->channels;
    int is_two_by_two = w->kernel_y == 2 && w->kernel_x == 2 && w->dilation_x == 1 && !w->pad_x;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dlq_span rows = dlq_rows_inside(w, y);
        int16_t *out = dlq_row(&job->out, y);
        int32_t x = job->x.begin;
        if (is_two_by_two) {
            const int16_t *top = dlq_row(&job->in[0], rows.origin + rows.begin * w->dilation_y);
            const int16_t *bottom =
                dlq_row(&job->in[0], rows.origin + (rows.end - 1) * w->dilation_y);
            for (; x < job->x.end && x * w->stride_x + 1 < w->width; x++) {
                int32_t at = x * w->stride_x * channels;
                const int16_t *pixels[4] = {top + at, top + at + channels, bottom + at,
                                            bottom + at + channels};
                max_of_four(out + x * channels, pixels, channels);
            }
        }
        for (; x < job->x.end; x++) dlq_max_pool_pixel(w, &job->in[0], rows, x, out + x * channels);
    }
    return DLQ_OK;
}

static inline int16_t rounded_mean(int32_t sum, int32_t count)
{
    /* The offset makes the division unsigned, so that it rounds one way. */
    uint32_t lifted = (uint32_t)sum + (uint32_t)count * 32768u + (uint32_t)count / 2;
    return (int16_t)((int32_t)(lifted / (uint32_t)count) - 32768);
}

dlq_status DLQ_HOT(dlq_average_pool_q16)(const void *params, const dlq_job *job)
{
    enum { BATCH = 32 };
    const dlq_pool_q16_params *pool = params;
    const dlq_window *w = &pool->window;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        dlq_span rows = dlq_rows_inside(w, y);
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            dlq_span columns = dlq_columns_inside(w, x);
            int16_t *out = (int16_t *)dlq_row(&job->out, y) + x * w->channels;
            int32_t count = pool->counts_y[y] * pool->counts_x[x];
            for (int32_t first = 0; first < w->channels; first += BATCH) {
                int32_t sums[BATCH] = {0}, batch = dlq_min(BATCH, w->channels - first);
                for (int32_t ky = rows.begin; ky < rows.end; ky++) {
                    const int16_t *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
                    for (int32_t kx = columns.begin; kx < columns.end; kx++) {
                        const int16_t *pixel =
                            row + (columns.origin + kx * w->dilation_x) * w->channels + first;
                        for (int32_t c = 0; c < batch; c++) sums[c] += pixel[c];
                    }
                }
                for (int32_t c = 0; c < batch; c++) out[first + c] = rounded_mean(sums[c], count);
            }
        }
    }
    return DLQ_OK;
}
