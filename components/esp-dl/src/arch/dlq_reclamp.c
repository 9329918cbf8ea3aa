/* Clamps what a MAC16 loop only watched. That loop finds the channels that saturated, and the much
 * slower C writes just those again. */
#include "dlq_arch.h"

#ifdef DLQ_HAVE_MAC16
int dlq_reclamp_dots(dlq_dots_loop *loop, dlq_dots_loop *in_c, const dlq_dots *dots)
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

void dlq_reclamp_taps(dlq_taps_loop *loop, const dlq_taps *taps)
{
    dlq_taps one = *taps;
    one.group_count = 1;
    for (int32_t group = 0; group < taps->group_count; group++) {
        if (loop(&one)) dlq_taps_wide_c(&one);
        for (int tap = 0; tap < 9; tap++) one.taps[tap] += 4;
        one.filters++, one.output += 4;
    }
}
#endif
