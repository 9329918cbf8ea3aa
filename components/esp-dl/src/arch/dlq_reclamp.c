/* Clamps what a MAC16 loop only watched. That loop finds the channels that saturated, and the much
 * slower C writes just those again. */
#include "../q16/dlq_fixed.h"

#ifdef DLQ_HAVE_MAC16
DLQ_SMALL int dlq_reclamp_dots(dlq_dots_loop *loop, dlq_dots_loop *in_c, const dlq_dots *dots)
{
    int has_reached = 0;
    dlq_dots one = *dots;
    one.channel_count = 1;
    for (int32_t c = 0; c < dots->channel_count; c++) {
        if (loop(&one)) has_reached |= in_c(&one);
        one.input += one.plane_step, one.weights += one.length, one.channels++, one.output++;
        one.extra_weights++, one.shortcut++;
    }
    return has_reached;
}

/* As dlq_taps_wide_c for one group, in a sixth of the code. */
static inline void write_group(const dlq_taps *t)
{
    const dlq_filter_group *group = t->filters;
    for (int c = 0; c < DLQ_GROUP; c++) {
        const int16_t *weights = group->weights[c % 2 * 2 + c / 2];
        for (int32_t p = 0; p < t->pixel_count; p++) {
            int64_t sum = group->bias_high[c] * (INT64_C(1) << 32) + group->bias_low[c];
            for (int k = 0; k < 9; k++)
                sum += t->taps[k][c + (t->padded >> k & 1 ? 0 : p * t->input_step)] * weights[k];
            t->output[p * t->output_step + c] =
                dlq_clamp((int32_t)(sum >> group->shift[c]), t->low, t->high);
        }
    }
}

void dlq_reclamp_taps(dlq_taps_loop *loop, const dlq_taps *taps)
{
    dlq_taps one = *taps;
    one.group_count = 1;
    for (int32_t group = 0; group < taps->group_count; group++) {
        if (loop(&one)) write_group(&one);
        for (int tap = 0; tap < 9; tap++) one.taps[tap] += 4;
        one.filters++, one.output += 4;
    }
}
#endif
