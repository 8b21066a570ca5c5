/* Steps a batch of sequences together, so that each product reads its weights once for all. */
#include "ops/floats.h"
#include "ops/recurrent.h"
#include "ops/rows.h"

enum { Y, FINAL_H, FINAL_C };

/* One direction. Each array has a row for each sequence, and `sums` one for each step of each. */
typedef struct {
    const qm_call *call;
    const qm_recurrence *r;
    qm_cell_products products;
    size_t direction;
    qm_cell first_cell;
    const float *w_bias, *r_bias; /* both may be NULL */
    float *h, *c, *product, *sums;
} pass;

static size_t sum_count(const qm_recurrence *r)
{
    return r->kind->blocks * r->hidden;
}

size_t qm_recurrence_room(const qm_recurrence *r)
{
    return r->batch * (2 * r->hidden + (1 + r->steps) * sum_count(r));
}

/* NULL if the input is left out, or the operator has none. */
static const float *part(const qm_call *call, size_t input, size_t start)
{
    return input < call->node->input_count && call->in[input] ? qm_floats_in(call, input) + start
                                                              : NULL;
}

static void copy_or_clear(float *to, const float *from, size_t count)
{
    if (from)
        memcpy(to, from, count * sizeof *to);
    else
        memset(to, 0, count * sizeof *to);
}

static void store(const qm_call *call, size_t output, size_t row, const float *from, size_t count)
{
    if (output < call->node->output_count && qm_floats_out(call, output))
        copy_or_clear(qm_floats_out(call, output) + row * count, from, count);
}

static size_t length_of(const pass *p, size_t b)
{
    const qm_tensor *lengths = p->call->in[QM_RNN_LENGTHS];
    return lengths ? (size_t)qm_tensor_int(lengths, b) : p->r->steps;
}

/* The row of the initial and final states. */
static size_t state_row(const pass *p, size_t b)
{
    return p->r->batch_first ? b * p->r->directions + p->direction : p->direction * p->r->batch + b;
}

static size_t time_of(const pass *p, size_t step, size_t b)
{
    const size_t length = length_of(p, b);
    return (p->r->reversed || p->direction == 1) && step < length ? length - 1 - step : step;
}

static size_t input_row(const pass *p, size_t time, size_t b)
{
    return p->r->batch_first ? b * p->r->steps + time : time * p->r->batch + b;
}

static qm_cell cell_of(const pass *p, size_t step, size_t b)
{
    qm_cell cell = p->first_cell;
    cell.h = p->h + b * cell.hidden;
    cell.c = p->c + b * cell.hidden;
    cell.sums = p->sums + input_row(p, time_of(p, step, b), b) * sum_count(p->r);
    return cell;
}

static void multiply(const pass *p, qm_cell_product which, const float *x, size_t rows, float *y,
                     const float *bias, size_t columns)
{
    p->products.multiply(p->products.user, p->direction, which, x, rows, y);
    for (size_t row = 0; bias && row < rows; row++)
        qm_add_scaled(y + row * columns, bias, 1, columns);
}

static void advance(const pass *p, size_t step)
{
    const qm_recurrence *r = p->r;
    const size_t n = r->hidden, columns = r->kind->state_blocks * n;
    multiply(p, QM_OF_STATE, p->h, r->batch, p->product, p->r_bias, columns);
    for (size_t b = 0; b < r->batch; b++) {
        if (step >= length_of(p, b))
            continue;
        const qm_cell cell = cell_of(p, step, b);
        qm_add_scaled(cell.sums, p->product + b * columns, 1, columns);
        r->kind->step(&cell);
    }
    if (!r->kind->finish)
        return;
    multiply(p, QM_OF_CANDIDATE, p->c, r->batch, p->product, p->r_bias ? p->r_bias + columns : NULL,
             n);
    for (size_t b = 0; b < r->batch; b++) {
        const qm_cell cell = cell_of(p, step, b);
        if (step < length_of(p, b))
            r->kind->finish(&cell, p->product + b * n);
    }
}

static void run_direction(const pass *p)
{
    const qm_recurrence *r = p->r;
    const qm_call *call = p->call;
    const size_t n = r->hidden;
    multiply(p, QM_OF_INPUT, qm_floats_in(call, QM_RNN_X), r->steps * r->batch, p->sums, p->w_bias,
             sum_count(r));
    for (size_t b = 0; b < r->batch; b++) {
        copy_or_clear(p->h + b * n, part(call, QM_RNN_INITIAL_H, state_row(p, b) * n), n);
        copy_or_clear(p->c + b * n, part(call, QM_RNN_INITIAL_C, state_row(p, b) * n), n);
    }
    for (size_t step = 0; step < r->steps; step++) {
        advance(p, step);
        for (size_t b = 0; b < r->batch; b++) {
            const size_t time = time_of(p, step, b);
            const size_t row = r->batch_first ? input_row(p, time, b) * r->directions + p->direction
                                              : time * r->directions * r->batch + state_row(p, b);
            store(call, Y, row, step < length_of(p, b) ? p->h + b * n : NULL, n);
        }
    }
    for (size_t b = 0; b < r->batch; b++) {
        store(call, FINAL_H, state_row(p, b), length_of(p, b) ? p->h + b * n : NULL, n);
        store(call, FINAL_C, state_row(p, b), length_of(p, b) ? p->c + b * n : NULL, n);
    }
}

qm_status qm_recurrence_run(const qm_call *call, const qm_recurrence *r, qm_cell_products products,
                            float *room)
{
    for (size_t b = 0, length; call->in[QM_RNN_LENGTHS] && b < r->batch; b++)
        QM_TRY(qm_read_index(call, QM_RNN_LENGTHS, b, r->steps + 1, &length));
    const size_t states = r->batch * r->hidden;
    for (size_t d = 0; d < r->directions; d++) {
        const qm_cell cell = {r->hidden, part(call, QM_RNN_PEEPHOLES, d * 3 * r->hidden),
                              r->gates + d * r->kind->gate_count,
                              .variant = qm_attr_int(call->node, r->kind->variant, 0) != 0};
        run_direction(&(pass){call, r, products, d, cell,
                              .w_bias = part(call, QM_RNN_BIAS, 2 * d * sum_count(r)),
                              .r_bias = part(call, QM_RNN_BIAS, (2 * d + 1) * sum_count(r)),
                              .h = room, .c = room + states, .product = room + 2 * states,
                              .sums = room + 2 * states + r->batch * sum_count(r)});
    }
    return QM_OK;
}
