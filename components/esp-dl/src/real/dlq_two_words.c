/* A convolution between float tensors whose products are int16 ones. Each input of a window is
 * split into two words, below the window's own exponent, and each word takes one pass. */
#include "../q16/dlq_fixed.h"
#include "../runtime/dlq_window.h"
#include "dlq_real.h"

enum { WORD_BITS = 15, NOT_FINITE = 255, LEAST_EXPONENT = 30 };

/* Without `words`, it only finds the largest exponent, as a float's bits hold it. */
static int32_t split_window(const dlq_conv_two_words_params *conv, const dlq_job *job, int32_t y,
                            int32_t x, int32_t group, float scale, int16_t *words)
{
    const dlq_window *w = &conv->window;
    const dlq_span rows = dlq_rows_inside(w, y), columns = dlq_columns_inside(w, x);
    const int32_t inputs = w->channels / conv->groups;
    const float *gains = DLQ_TABLE(float, job, conv->gains) + group * inputs;
    /* The taps of a lone channel, as of raw sound, are one run with one gain. */
    const int is_run = w->channels == 1 && w->dilation_x == 1;
    const int32_t taps = is_run ? columns.end - columns.begin : 1, count = taps * inputs;
    uint32_t highest = LEAST_EXPONENT;
    for (int32_t ky = rows.begin; ky < rows.end; ky++) {
        const float *row = dlq_row(&job->in[0], rows.origin + ky * w->dilation_y);
        for (int32_t kx = columns.begin; kx < columns.end; kx += taps) {
            const float *in =
                row + (columns.origin + kx * w->dilation_x) * w->channels + group * inputs;
            const float *gain = gains;
            for (int32_t i = 0; !words && i < count; i++, gain += !is_run) {
                const union {
                    float value;
                    uint32_t bits;
                } own = {in[i] * *gain};
                const uint32_t exponent = own.bits << 1 >> 24;
                highest = exponent > highest ? exponent : highest;
            }
            for (int32_t i = 0, at = (ky * w->kernel_x + kx) * inputs; words && i < count;
                 i++, at++, gain += !is_run) {
                const int32_t whole = (int32_t)(in[i] * *gain * scale);
                words[at] = (int16_t)(whole >> WORD_BITS);
                words[conv->length + at] = (int16_t)(whole & INT16_MAX);
            }
        }
    }
    return (int32_t)highest;
}

/* The sums of one channel, or of a block's eight. */
static inline void sum_words(const dlq_conv_two_words_params *conv, const dlq_job *job,
                             const int16_t *words, int32_t c, int64_t *sums)
{
    const int16_t *weights = DLQ_TABLE(int16_t, job, conv->weights) + c * conv->length;
    const int16_t *lower = words + conv->length;
    if (conv->lanes == 1) {
        *sums = DLQ_DOT(words, weights, conv->length) * (1 << WORD_BITS) +
                DLQ_DOT(lower, weights, conv->length);
        return;
    }
    memset(sums, 0, DLQ_LANES * sizeof *sums);
    dlq_add_aligned_sums(words, weights, conv->length, sums);
    for (int i = 0; i < DLQ_LANES; i++) sums[i] *= 1 << WORD_BITS;
    dlq_add_aligned_sums(lower, weights, conv->length, sums);
}

static inline float as_float(int64_t sum)
{
#ifdef __riscv
    /* Its library goes through double. The lowest bit stands for those shifted out. */
    float scale = 1;
    for (; sum != (int32_t)sum; scale *= 64) sum = sum >> 6 | ((sum & 63) != 0);
    return (float)(int32_t)sum * scale;
#else
    return (float)sum;
#endif
}

dlq_status dlq_conv_two_words(const void *params, const dlq_job *job)
{
    const dlq_conv_two_words_params *conv = params;
    const int32_t outputs = conv->window.out_channels / conv->groups;
    int16_t *words = job->scratch;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        for (int32_t x = job->x.begin; x < job->x.end; x++) {
            float *out = (float *)dlq_row(&job->out, y) + x * conv->window.out_channels;
            float unit = 0;
            int64_t sums[DLQ_LANES];
            for (int32_t c = job->c.begin; c < job->c.end; c++) {
                if (c == job->c.begin || c % outputs == 0) {
                    const int32_t top = split_window(conv, job, y, x, c / outputs, 0, NULL);
                    const int32_t bits = 2 * WORD_BITS + 126 - top;
                    memset(words, 0, 2 * sizeof *words * (size_t)conv->length);
                    if (top != NOT_FINITE)
                        split_window(conv, job, y, x, c / outputs, dlq_power_of_two(bits), words);
                    unit = top != NOT_FINITE ? dlq_power_of_two(-bits) : NAN;
                }
                const int32_t lane = c & (conv->lanes - 1);
                if (!lane) sum_words(conv, job, words, c, sums);
                const dlq_offset_scale *line = DLQ_TABLE(dlq_offset_scale, job, conv->lines) + c;
                const float value = as_float(sums[lane]) * line->scale * unit + line->offset;
                out[c] = value < conv->low ? conv->low : value > conv->high ? conv->high : value;
            }
        }
    }
    return DLQ_OK;
}
