/* Runs a convolution's usual kernel on a few channels at a time, whose biases and shifts for these
 * offsets lie on the stack. */
#include "dlq_rescale.h"

enum { GROUPS = 4, CHANNELS = GROUPS * sizeof(dlq_filter_group) / sizeof(dlq_channel) - 8 };

typedef union {
    dlq_channel channels[CHANNELS + 1];
    dlq_filter_group groups[GROUPS];
} table;

/* `own` keeps the distance from `plain` that it has. */
static int restage_channel(const dlq_shifts *shifts, const dlq_channel *plain, dlq_channel *own)
{
    int64_t bias = dlq_bias_of(plain);
    const int64_t distance = dlq_bias_of(own) - bias;
    int32_t shift = plain->shift;
    const int fits = dlq_restage(shifts, shifts->in[0], &bias, &shift);
    bias += distance;
    *own = (dlq_channel){(uint32_t)bias, (int16_t)(bias >> 32), (int16_t)shift};
    return fits;
}

static int restage_group(const dlq_shifts *shifts, dlq_filter_group *group)
{
    for (int i = 0; i < DLQ_GROUP; i++) {
        dlq_channel own = {group->bias_low[i], group->bias_high[i], group->shift[i]};
        if (!restage_channel(shifts, &own, &own)) return 0;
        group->bias_low[i] = own.bias_low, group->bias_high[i] = (int8_t)own.bias_high;
        group->shift[i] = (uint8_t)own.shift;
    }
    return 1;
}

/* Returns the bytes that the whole table has before these channels, or -1. */
static int32_t restage_table(const dlq_job *job, const void *usual, const dlq_channel *plain,
                             table *own)
{
    const int32_t size = plain ? sizeof(dlq_channel) : sizeof(dlq_filter_group) / DLQ_GROUP;
    const int32_t first = job->c.begin, count = job->c.end - first;
    memcpy(own, DLQ_AT(void, usual, first *size), (size_t)(count * size));
    for (int32_t i = 0; i < (plain ? count : count / DLQ_GROUP); i++)
        if (!(plain ? restage_channel(job->shifts, plain + first + i, own->channels + i)
                    : restage_group(job->shifts, own->groups + i)))
            return -1;
    return first * size;
}

static void limit_outputs(const dlq_job *job, int32_t channels)
{
    const int32_t low = job->shifts->low, high = job->shifts->high;
    for (int32_t y = job->y.begin; y < job->y.end; y++) {
        int16_t *out = (int16_t *)dlq_row(&job->out, y) + job->x.begin * channels;
        for (int32_t x = job->x.begin; x < job->x.end; x++, out += channels) {
            for (int32_t c = job->c.begin; c < job->c.end; c++)
                out[c] = dlq_clamp(out[c], low, high);
        }
    }
}

dlq_status dlq_run_restaged(const void *params, const dlq_job *job, const dlq_restaging *how)
{
    /* Only with addresses of 32 bits can an offset lead from the constants to the stack. Beside a
     * vector unit, few layers come this way. */
    if (DLQ_PIE_OR(1, sizeof(void *) > sizeof *how->table)) return how->exactly(params, job);
    const dlq_shifts *shifts = job->shifts;
    const void *usual = DLQ_TABLE(void, job, *how->table);
    dlq_job part = *job;
    for (; part.c.begin < job->c.end; part.c.begin = part.c.end) {
        table own;
        part.c.end =
            dlq_min(job->c.end, part.c.begin + (how->plain ? CHANNELS : GROUPS * DLQ_GROUP));
        const int32_t before = restage_table(&part, usual, how->plain, &own);
        *how->table = (int32_t)((uintptr_t)&own - (uintptr_t)job->constants - (uintptr_t)before);
        if (before < 0 || !*how->table) {
            how->exactly(params, &part);
            continue;
        }
        shifts->kernel(how->copy, &part);
        /* The assembly may only watch an end at which the layer has no clamp as a rule. */
        if ((how->low == INT16_MIN && shifts->low > INT16_MIN) ||
            (how->high == INT16_MAX && shifts->high < INT16_MAX))
            limit_outputs(&part, how->copy->out_channels);
    }
    return DLQ_OK;
}
