#include "ops/cells.h"

#include <math.h>

static void rnn_step(const qm_cell *c)
{
    qm_gate_apply(&c->gates[0], c->sums, c->hidden);
    memcpy(c->h, c->sums, c->hidden * sizeof(float));
}

static void gru_step(const qm_cell *c)
{
    const size_t n = c->hidden;
    const float *reset = c->sums + n;
    qm_gate_apply(&c->gates[0], c->sums, 2 * n);
    memcpy(c->c, c->h, n * sizeof(float));
    for (size_t i = 0; !c->variant && i < n; i++)
        c->c[i] *= reset[i];
}

static void gru_finish(const qm_cell *c, const float *product)
{
    const size_t n = c->hidden;
    float *update = c->sums, *reset = update + n, *candidate = reset + n;
    for (size_t i = 0; i < n; i++)
        candidate[i] += c->variant ? reset[i] * product[i] : product[i];
    qm_gate_apply(&c->gates[1], candidate, n);
    for (size_t i = 0; i < n; i++)
        c->h[i] = (1 - update[i]) * candidate[i] + update[i] * c->h[i];
}

static const float *open_gate(const qm_cell *c, size_t block)
{
    float *gate = c->sums + block * c->hidden;
    for (size_t i = 0; c->peepholes && i < c->hidden; i++)
        gate[i] += c->peepholes[block * c->hidden + i] * c->c[i];
    qm_gate_apply(&c->gates[0], gate, c->hidden);
    return gate;
}

static void lstm_step(const qm_cell *c)
{
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    const size_t n = c->hidden;
    const float *input = open_gate(c, INPUT), *forget = open_gate(c, FORGET);
    float *candidate = c->sums + CANDIDATE * n;
    qm_gate_apply(&c->gates[1], candidate, n);
    for (size_t i = 0; i < n; i++)
        c->h[i] = c->c[i] =
            (c->variant ? 1 - input[i] : forget[i]) * c->c[i] + input[i] * candidate[i];

    const float *output = open_gate(c, OUTPUT);
    qm_gate squash = c->gates[2];
    squash.clip = INFINITY; /* as in ONNX Runtime, only the sums are clipped */
    qm_gate_apply(&squash, c->h, n);
    for (size_t i = 0; i < n; i++)
        c->h[i] *= output[i];
}

const qm_cell_kind qm_rnn_cell = {1, 1, rnn_step, NULL, 1, {"Tanh"}, ""};
const qm_cell_kind qm_gru_cell = {
    3, 2, gru_step, gru_finish, 2, {"Sigmoid", "Tanh"}, "linear_before_reset"};
const qm_cell_kind qm_lstm_cell = {
    4, 4, lstm_step, NULL, 3, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"};
