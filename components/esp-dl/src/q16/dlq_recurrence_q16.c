/* LSTM, GRU and RNN in integers. dlq/ops/recurrence.py is the specification. */
#include "dlq_cell.h"
#include "dlq_q16.h"
#include "dlq_stream.h"

enum { ONE = 1 << 15, HALF = 1 << 14, EDGE = 1 << 20 }; /* a gate's 1, a hidden 1, a sum of 16 */

/* 2^15 / (1 + exp(-x)), for x from -16 to 16 in steps of 1/16. */
static const uint16_t sigmoids[] = {
    0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,
    0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,
    0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,
    0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,
    0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,
    0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,     0,
    0,     1,     1,     1,     1,     1,     1,     1,     1,     1,     1,     1,     1,
    1,     1,     1,     1,     1,     1,     2,     2,     2,     2,     2,     2,     2,
    2,     3,     3,     3,     3,     3,     4,     4,     4,     4,     5,     5,     5,
    6,     6,     6,     7,     7,     8,     8,     9,     9,     10,    10,    11,    12,
    12,    13,    14,    15,    16,    17,    18,    19,    21,    22,    23,    25,    26,
    28,    30,    32,    34,    36,    38,    41,    43,    46,    49,    52,    56,    59,
    63,    67,    72,    76,    81,    86,    92,    98,    104,   111,   118,   125,   133,
    142,   151,   161,   171,   182,   194,   206,   219,   233,   248,   264,   281,   299,
    318,   338,   360,   383,   407,   433,   461,   490,   521,   554,   589,   627,   666,
    708,   753,   800,   851,   904,   961,   1021,  1084,  1152,  1223,  1299,  1379,  1464,
    1554,  1649,  1750,  1856,  1969,  2088,  2213,  2346,  2486,  2633,  2789,  2952,  3124,
    3306,  3496,  3696,  3906,  4126,  4357,  4599,  4851,  5115,  5391,  5678,  5978,  6289,
    6613,  6949,  7297,  7658,  8031,  8416,  8813,  9221,  9641,  10072, 10513, 10964, 11424,
    11894, 12371, 12856, 13348, 13845, 14347, 14852, 15361, 15872, 16384, 16896, 17407, 17916,
    18421, 18923, 19420, 19912, 20397, 20874, 21344, 21804, 22255, 22696, 23127, 23547, 23955,
    24352, 24737, 25110, 25471, 25819, 26155, 26479, 26790, 27090, 27377, 27653, 27917, 28169,
    28411, 28642, 28862, 29072, 29272, 29462, 29644, 29816, 29979, 30135, 30282, 30422, 30555,
    30680, 30799, 30912, 31018, 31119, 31214, 31304, 31389, 31469, 31545, 31616, 31684, 31747,
    31807, 31864, 31917, 31968, 32015, 32060, 32102, 32141, 32179, 32214, 32247, 32278, 32307,
    32335, 32361, 32385, 32408, 32430, 32450, 32469, 32487, 32504, 32520, 32535, 32549, 32562,
    32574, 32586, 32597, 32607, 32617, 32626, 32635, 32643, 32650, 32657, 32664, 32670, 32676,
    32682, 32687, 32692, 32696, 32701, 32705, 32709, 32712, 32716, 32719, 32722, 32725, 32727,
    32730, 32732, 32734, 32736, 32738, 32740, 32742, 32743, 32745, 32746, 32747, 32749, 32750,
    32751, 32752, 32753, 32754, 32755, 32756, 32756, 32757, 32758, 32758, 32759, 32759, 32760,
    32760, 32761, 32761, 32762, 32762, 32762, 32763, 32763, 32763, 32764, 32764, 32764, 32764,
    32765, 32765, 32765, 32765, 32765, 32766, 32766, 32766, 32766, 32766, 32766, 32766, 32766,
    32767, 32767, 32767, 32767, 32767, 32767, 32767, 32767, 32767, 32767, 32767, 32767, 32767,
    32767, 32767, 32767, 32767, 32767, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768,
    32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768,
    32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768,
    32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768,
    32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768,
    32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768, 32768,
    32768, 32768, 32768, 32768, 32768, 32768};

#define MIDDLE (sigmoids + 256)

typedef dlq_recurrence_q16_params layer;

static inline int32_t held(int32_t sum) { return dlq_min(dlq_max(sum, -EDGE), EDGE - 1); }

/* tanh(x) is 2 sigmoid(2 x) - 1, so at half the unit it is sigmoid(2 x) - HALF. */
static inline int32_t sigmoid(int32_t sum)
{
    const uint16_t *pair = MIDDLE + (held(sum) >> 12);
    return pair[0] + dlq_round_shift((pair[1] - pair[0]) * (held(sum) & 4095), 12);
}

/* Replaces each of the state's sums by the sigmoid of it and the input's, each times its scale. */
static void DLQ_HOT(dlq_sigmoids)(int16_t *sums, const int16_t *given, int32_t count, int32_t scale,
                                  int32_t given_scale)
{
    int32_t i = 0;
#ifdef DLQ_HAVE_MAC16
    dlq_sigmoids_xtensa(sums, given, count / 2, scale, given_scale, MIDDLE);
    i = count & ~1;
#endif
    for (; i < count; i++)
        ((uint16_t *)sums)[i] = (uint16_t)sigmoid(sums[i] * scale + given[i] * given_scale);
}

static inline void open_gates(const layer *p, int16_t *sums, const int16_t *given, int32_t count)
{
    int32_t scale = p->of_state.scale, given_scale = p->input_scale;
    if (DLQ_LIKELY(!p->hard_slope)) {
        dlq_sigmoids(sums, given, count, scale, given_scale);
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        int32_t sum = held(sums[i] * scale + given[i] * given_scale) >> 4;
        int32_t gate = dlq_round_shift(sum * p->hard_slope, 11) + p->hard_offset;
        ((uint16_t *)sums)[i] = (uint16_t)dlq_min(dlq_max(gate, 0), ONE);
    }
}

/* Some sequences at one step. */
typedef struct {
    int32_t count;
    const int16_t *given, *state, *first_codes; /* NULL after the first step */
    int16_t *out, *next;                        /* NULL at the last step */
    int16_t *cells, *scratch, *sums;
    const void *constants;
    dlq_job product;
} block;

static inline void aim_product(const dlq_state_matrix *matrix, block *b)
{
    b->product.c.end = matrix->outputs;
    b->product.constants = DLQ_AT(void, b->constants, matrix->params);
}

static inline void multiply(const dlq_state_matrix *matrix, block *b, int16_t *sums)
{
    aim_product(matrix, b);
    b->product.out.data = (uint8_t *)sums;
    DLQ_FUNCTION(dlq_kernel, &b->product, matrix->kernel)(b->product.constants, &b->product);
}

DLQ_INLINE dlq_status run_steps(const layer *p, const dlq_job *job, int32_t gates,
                                void (*finish)(const layer *, block *))
{
    const int32_t n = p->hidden, last = dlq_min(job->y.end, p->steps);
    block b;
    b.scratch = job->scratch, b.sums = b.scratch + p->sums_at;
    b.product.y = (dlq_range){0, 1}, b.product.x.begin = b.product.c.begin = b.product.watch = 0;
    b.product.in[0] = b.product.out = (dlq_rows){job->scratch, 0, 1};
    b.product.scratch = b.scratch + p->inner_at;
    dlq_state_matrix of_state = p->of_state;
    b.constants = job->constants, b.product.functions = job->functions;
    if (p->after_widening) {
        aim_product(&of_state, &b);
        const dlq_conv_bytes_q16_params *bytes = b.product.constants;
        DLQ_FUNCTION(dlq_widen, job, bytes->widen)(bytes, &b.product);
        of_state.kernel = p->after_widening;
    }
    for (int32_t t = job->y.begin; t < last; t++) {
        const int16_t *given = (const int16_t *)dlq_row(&job->in[0], t / p->steps_in_a_row) +
                               t % p->steps_in_a_row * p->sequences * gates * n;
        const int16_t *state = t ? dlq_row(&job->out, t - 1) : dlq_row(&job->in[1], 0);
        for (int32_t s = job->x.begin; s < job->x.end; s += b.count) {
            b.product.x.end = b.count = dlq_min(p->block, job->x.end - s);
            b.given = given + s * gates * n, b.state = state + s * n;
            b.out = (int16_t *)dlq_row(&job->out, t) + s * n;
            if (gates == 4) {
                b.cells = (int16_t *)dlq_row(&job->out, p->steps) + s * n;
                b.first_codes = t ? NULL : (const int16_t *)dlq_row(&job->in[2], 0) + s * n;
                b.next = t + 1 < p->steps ? b.out + p->sequences * n : NULL;
            }
            dlq_copy(b.scratch, b.state, b.count * n); /* the dot products want it aligned */
            multiply(&of_state, &b, b.sums);
            finish(p, &b);
        }
    }
    return DLQ_OK;
}

/* From step to step a cell stays unpacked. Its upper bits wait in the cells' row, and its lower 15
 * in the row that the next step will write. */
static inline void step_cells(const dlq_cells *cells)
{
#ifdef DLQ_HAVE_MAC16
    dlq_step_cells_xtensa(cells);
#else
    const dlq_cells c = *cells;
    const uint16_t *show = c.gates + c.count, *forget = show + c.count, *new = forget + c.count;
    for (int32_t i = 0; i < c.count; i++) {
        int32_t cell = c.upper[i] * forget[i] + dlq_round_shift(c.out[i] * forget[i], 15);
        cell += dlq_round_shift(c.gates[i] * (new[i] - HALF), 14);
        cell = dlq_min(dlq_max(cell, -c.limit), c.limit);
        c.upper[i] = (int16_t)(cell >> 15), c.next[i] = (int16_t)(cell & 0x7fff);
        c.out[i] = (int16_t)dlq_round_shift(show[i] * (sigmoid(4 * cell) - HALF), 15);
    }
#endif
}

static void DLQ_HOT(dlq_finish_lstm)(const layer *p, block *b)
{
    const int32_t n = p->hidden, count = b->count * n;
    int16_t *upper = b->cells, *out = b->out, *next = b->next ? b->next : b->scratch;
    for (int32_t i = 0; b->first_codes && i < count; i++) {
        int32_t cell = dlq_unpack_cell(b->first_codes[i]);
        upper[i] = (int16_t)(cell >> 15), out[i] = (int16_t)(cell & 0x7fff);
    }
    for (int32_t at = 0; at < count; at += n) {
        int16_t *sums = b->sums + 4 * at;
        const int16_t *given = b->given + 4 * at;
        open_gates(p, sums, given, 3 * n);
        dlq_sigmoids(sums + 3 * n, given + 3 * n, n, 2 * p->of_state.scale, 2 * p->input_scale);
        step_cells(&(dlq_cells){(uint16_t *)sums, upper + at, out + at, next + at, n, p->cell_limit,
                                MIDDLE});
    }
    if (b->next) return;
    for (int32_t i = 0; i < count; i++) upper[i] = dlq_pack_cell(upper[i] * ONE + next[i]);
}

static inline int16_t updated(int32_t state, int32_t new, int32_t update)
{
    return (int16_t)(new + dlq_round_shift(update * (state - new), 15));
}

static inline void step_gru(const dlq_gru_units *units)
{
#ifdef DLQ_HAVE_MAC16
    dlq_step_gru_xtensa(units);
#else
    const dlq_gru_units u = *units;
    const uint16_t *update = u.gates, *reset = update + u.count;
    const int16_t *sums = (const int16_t *)reset + u.count;
    for (int32_t i = 0; i < u.count; i++) {
        int32_t sum = u.given[i] * u.given_scale + (reset[i] * sums[i] >> u.shift);
        u.out[i] = updated(u.state[i], sigmoid(2 * sum) - HALF, update[i]);
    }
#endif
}

static void DLQ_HOT(dlq_finish_gru)(const layer *p, block *b)
{
    const int32_t n = p->hidden, shift = 15 - __builtin_ctz((uint32_t)p->of_state.scale);
    for (int32_t at = 0; at < b->count * n; at += n) {
        int16_t *sums = b->sums + 3 * at;
        const int16_t *given = b->given + 3 * at;
        open_gates(p, sums, given, 2 * n);
        step_gru(&(dlq_gru_units){(uint16_t *)sums, b->state + at, b->out + at, given + 2 * n, n,
                                  shift, MIDDLE, p->input_scale});
    }
}

static void DLQ_APART(dlq_finish_early_reset)(const layer *p, block *b)
{
    const int32_t n = p->hidden;
    int16_t *more = b->scratch + p->more_at;
    for (int32_t s = 0; s < b->count; s++) {
        int16_t *sums = b->sums + 2 * n * s, *state = b->scratch + n * s;
        open_gates(p, sums, b->given + 3 * n * s, 2 * n);
        const uint16_t *reset = (uint16_t *)sums + n;
        for (int32_t i = 0; i < n; i++)
            state[i] = (int16_t)dlq_round_shift(reset[i] * state[i], 15);
    }
    multiply(&p->of_reset, b, more);
    for (int32_t s = 0; s < b->count; s++, more += n) {
        dlq_sigmoids(more, b->given + (3 * s + 2) * n, n, 2 * p->of_reset.scale,
                     2 * p->input_scale);
        const uint16_t *update = (uint16_t *)b->sums + 2 * n * s, *new = (uint16_t *)more;
        const int16_t *state = b->state + n * s;
        int16_t *out = b->out + n * s;
        for (int32_t i = 0; i < n; i++) out[i] = updated(state[i], new[i] - HALF, update[i]);
    }
}

static void DLQ_APART(dlq_finish_rnn)(const layer *p, block *b)
{
    const int32_t scale = p->of_state.scale, given_scale = p->input_scale, is_relu = p->is_relu;
    const int16_t *sums = b->sums, *given = b->given;
    int16_t *out = b->out;
    for (int32_t i = 0, count = b->count * p->hidden; i < count; i++) {
        int32_t sum = sums[i] * scale + given[i] * given_scale;
        out[i] = is_relu ? dlq_clamp(dlq_round_shift(sum, 2), 0, INT16_MAX)
                         : (int16_t)(sigmoid(2 * sum) - HALF);
    }
}

dlq_status DLQ_HOT(dlq_lstm_q16)(const void *params, const dlq_job *job)
{
    return run_steps(params, job, 4, dlq_finish_lstm);
}

dlq_status DLQ_HOT(dlq_gru_q16)(const void *params, const dlq_job *job)
{
    const layer *p = params;
    return run_steps(p, job, 3, p->of_reset.kernel ? dlq_finish_early_reset : dlq_finish_gru);
}

dlq_status DLQ_APART(dlq_rnn_q16)(const void *params, const dlq_job *job)
{
    return run_steps(params, job, 1, dlq_finish_rnn);
}
