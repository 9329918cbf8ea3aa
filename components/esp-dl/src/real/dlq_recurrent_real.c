#include "dlq_float.h"

/* `unit` counts through the gates: gate * hidden + index. */
static float from_input(const dlq_recurrent_real_params *p, const dlq_job *job, int32_t unit,
                        const float *x)
{
    if (!p->input_weights) return x[unit];
    return DLQ_TABLE(float, job, p->bias)[unit] +
           dlq_dot_real(DLQ_TABLE(float, job, p->input_weights) + unit * p->inputs, x, p->inputs);
}

static float from_state(const dlq_recurrent_real_params *p, const dlq_job *job, int32_t gates,
                        int32_t unit, const float *state)
{
    return DLQ_TABLE(float, job, p->bias)[gates * p->hidden + unit] +
           dlq_dot_real(DLQ_TABLE(float, job, p->state_weights) + unit * p->hidden, state,
                        p->hidden);
}

static float gate_value(const dlq_recurrent_real_params *p, const dlq_job *job, int32_t gates,
                        int32_t unit, const float *x, const float *state)
{
    return dlq_apply(job, &p->gate,
                     from_input(p, job, unit, x) + from_state(p, job, gates, unit, state));
}

static const float *input_at(const dlq_recurrent_real_params *p, const dlq_job *job, int32_t gates,
                             int32_t step, int32_t sequence)
{
    if (p->input_weights) return (const float *)dlq_row(&job->in[0], step) + sequence * p->inputs;
    return (const float *)dlq_row(&job->in[0], step / p->steps_in_a_row) +
           (step % p->steps_in_a_row * p->sequences + sequence) * gates * p->hidden;
}

static const float *state_before(const dlq_job *job, int32_t step)
{
    return step ? dlq_row(&job->out, step - 1) : dlq_row(&job->in[1], 0);
}

dlq_status dlq_lstm_real(const void *params, const dlq_job *job)
{
    enum { INPUT, OUTPUT, FORGET, CELL, GATES };
    const dlq_recurrent_real_params *p = params;
    int32_t n = p->hidden;
    for (int32_t t = job->y.begin; t < job->y.end && t < p->steps; t++) {
        for (int32_t s = job->x.begin; s < job->x.end; s++) {
            const float *x = input_at(p, job, GATES, t, s);
            const float *state = state_before(job, t) + s * n;
            float *out = (float *)dlq_row(&job->out, t) + s * n;
            float *cell = (float *)dlq_row(&job->out, p->steps) + s * n;
            const float *old_cell = t ? cell : (const float *)dlq_row(&job->in[2], 0) + s * n;
            for (int32_t i = 0; i < n; i++) {
                float candidate = dlq_apply(job, &p->candidate,
                                            from_input(p, job, CELL * n + i, x) +
                                                from_state(p, job, GATES, CELL * n + i, state));
                float old =
                    t || p->input_weights ? old_cell[i] : dlq_curve_expand(old_cell[i], 0, 0);
                cell[i] = gate_value(p, job, GATES, FORGET * n + i, x, state) * old +
                          gate_value(p, job, GATES, INPUT * n + i, x, state) * candidate;
                cell[i] = dlq_clamp_real(cell[i], -p->cell_limit, p->cell_limit);
                out[i] = gate_value(p, job, GATES, OUTPUT * n + i, x, state) *
                         dlq_apply(job, &p->squash, cell[i]);
                if (t == p->steps - 1 && !p->input_weights)
                    cell[i] = dlq_curve_compand(cell[i], 0, 0);
            }
        }
    }
    return DLQ_OK;
}

dlq_status dlq_gru_real(const void *params, const dlq_job *job)
{
    enum { UPDATE, RESET, NEW, GATES };
    const dlq_recurrent_real_params *p = params;
    int32_t n = p->hidden;
    float *reset = job->scratch;
    for (int32_t t = job->y.begin; t < job->y.end; t++) {
        for (int32_t s = job->x.begin; s < job->x.end; s++) {
            const float *x = input_at(p, job, GATES, t, s);
            const float *state = state_before(job, t) + s * n;
            float *out = (float *)dlq_row(&job->out, t) + s * n;
            for (int32_t i = 0; i < n; i++)
                reset[i] = gate_value(p, job, GATES, RESET * n + i, x, state) *
                           (p->linear_before_reset ? 1.0f : state[i]);
            for (int32_t i = 0; i < n; i++) {
                float recalled = p->linear_before_reset
                                     ? reset[i] * from_state(p, job, GATES, NEW * n + i, state)
                                     : from_state(p, job, GATES, NEW * n + i, reset);
                float candidate =
                    dlq_apply(job, &p->candidate, from_input(p, job, NEW * n + i, x) + recalled);
                float update = gate_value(p, job, GATES, UPDATE * n + i, x, state);
                out[i] = (1.0f - update) * candidate + update * state[i];
            }
        }
    }
    return DLQ_OK;
}

dlq_status dlq_rnn_real(const void *params, const dlq_job *job)
{
    const dlq_recurrent_real_params *p = params;
    for (int32_t t = job->y.begin; t < job->y.end; t++) {
        for (int32_t s = job->x.begin; s < job->x.end; s++) {
            const float *x = input_at(p, job, 1, t, s);
            const float *state = state_before(job, t) + s * p->hidden;
            float *out = (float *)dlq_row(&job->out, t) + s * p->hidden;
            for (int32_t i = 0; i < p->hidden; i++) out[i] = gate_value(p, job, 1, i, x, state);
        }
    }
    return DLQ_OK;
}
