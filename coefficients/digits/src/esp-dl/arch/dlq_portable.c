/* The inner loops in C, for any core. None multiplies or adds in 64 bits. */
#include <stddef.h>

#include "../q16/dlq_fixed.h"
#include "dlq_arch.h"
#include "dlq_model.h"

/* The assembly reads these structures by offset. */
#ifdef DLQ_HAVE_MAC16
typedef char dlq_layouts_match[offsetof(dlq_dots, high) == 40 && offsetof(dlq_taps, high) == 64 &&
                                       offsetof(dlq_columns, rows) == 32 &&
                                       sizeof(dlq_channel) == 8 && sizeof(dlq_filter_group) == 96
                                   ? 1
                                   : -1];
#endif

/* A sum that wraps, and the sum of the products' high halves. Together they are exact for up to
 * 65,536 products, whose low halves add up to less than 2^32. */
typedef struct {
    uint32_t wrapped;
    int32_t upper;
} split_sum;

enum { LONGEST_SPLIT_SUM = 1 << 16 };

static inline void accumulate(split_sum *sum, int32_t product)
{
    sum->wrapped += (uint32_t)product;
    sum->upper += product >> 16;
}

static inline int64_t joined(split_sum sum)
{
    return (int64_t)sum.upper * 65536 + (sum.wrapped - ((uint32_t)sum.upper << 16));
}

static inline int32_t wide_output(int64_t sum, uint32_t bias_low, int32_t bias_high, int32_t shift)
{
    return (int32_t)((sum + bias_low + bias_high * (INT64_C(1) << 32)) >> shift);
}

int64_t DLQ_HOT(dlq_dot_c)(const int16_t *a, const int16_t *b, int32_t length)
{
    int64_t total = 0;
    while (length > 0) {
        int32_t count = dlq_min(length, LONGEST_SPLIT_SUM);
        split_sum sum = {0, 0};
        DLQ_UNROLL
        for (int32_t i = 0; i < count; i++) accumulate(&sum, a[i] * b[i]);
        total += joined(sum);
        a += count, b += count, length -= count;
    }
    return total;
}

void DLQ_HOT(dlq_dots_narrow_c)(const dlq_dots *dots)
{
    const dlq_dots d = *dots;
    for (int32_t c = 0; c < d.channel_count; c++) {
        const int16_t *weights = d.weights + c * d.length;
        for (int32_t p = 0; p < d.pixel_count; p++) {
            const int16_t *input = d.input + p * d.input_step;
            int32_t sum = (int32_t)d.channels[c].bias_low;
            DLQ_UNROLL
            for (int32_t i = 0; i < (d.length & ~3); i++) sum += input[i] * weights[i];
            d.output[p * d.output_step + c] = dlq_clamp(sum >> d.channels[c].shift, d.low, d.high);
        }
    }
}

void DLQ_HOT(dlq_dots_wide_c)(const dlq_dots *dots)
{
    const dlq_dots d = *dots;
    for (int32_t c = 0; c < d.channel_count; c++) {
        const dlq_channel channel = d.channels[c];
        for (int32_t p = 0; p < d.pixel_count; p++) {
            int64_t sum = dlq_dot_c(d.input + p * d.input_step, d.weights + c * d.length, d.length);
            int32_t value = wide_output(sum, channel.bias_low, channel.bias_high, channel.shift);
            d.output[p * d.output_step + c] = dlq_clamp(value, d.low, d.high);
        }
    }
}

static inline void run_taps(const dlq_taps *taps, int is_wide)
{
    const dlq_taps t = *taps;
    for (int32_t channel = 0; channel < 4 * t.group_count; channel++) {
        const dlq_filter_group *group = &t.filters[channel / 4];
        int32_t c = channel % 4, shift = group->shift[c];
        const int16_t *weights = group->weights[c % 2 * 2 + c / 2];
        for (int32_t p = 0; p < t.pixel_count; p++) {
            split_sum sum = {0, 0};
            DLQ_UNROLL_TAPS
            for (int k = 0; k < 9; k++)
                accumulate(&sum, t.taps[k][p * t.input_step + channel] * weights[k]);
            int32_t value =
                is_wide ? wide_output(joined(sum), group->bias_low[c], group->bias_high[c], shift)
                        : (int32_t)(sum.wrapped + group->bias_low[c]) >> shift;
            t.output[p * t.output_step + channel] = dlq_clamp(value, t.low, t.high);
        }
    }
}

void DLQ_HOT(dlq_taps_narrow_c)(const dlq_taps *taps) { run_taps(taps, 0); }

void DLQ_HOT(dlq_taps_wide_c)(const dlq_taps *taps) { run_taps(taps, 1); }

void DLQ_HOT(dlq_interleave_c)(const dlq_columns *columns)
{
    int32_t length = columns->length, count = columns->before + columns->inside + columns->after;
    for (int32_t row = 0; row < columns->row_count; row++) {
        for (int32_t x = 0; x < count; x++) {
            int16_t *to = columns->to + row * length + x * columns->to_step;
            int32_t source = x - columns->before;
            if (columns->rows[row] && source >= 0 && source < columns->inside) {
                const int16_t *from = columns->rows[row] + source * columns->from_step;
                for (int32_t i = 0; i < length; i++) to[i] = from[i];
            } else {
                for (int32_t i = 0; i < length; i++) to[i] = 0;
            }
        }
    }
}
