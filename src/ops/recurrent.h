/* RNN, GRU and LSTM, apart from their matrix products, which the caller supplies. So the reference
 * and the fast step share all else, whether the weights are floats or codes. */
#ifndef QM_OPS_RECURRENT_H
#define QM_OPS_RECURRENT_H

#include "ops/cells.h"
#include "ops/dynamic.h"

/* The last four inputs belong to the operators on codes, whose W and R are transposed. */
enum {
    QM_RNN_X,
    QM_RNN_W,
    QM_RNN_R,
    QM_RNN_BIAS,
    QM_RNN_LENGTHS,
    QM_RNN_INITIAL_H,
    QM_RNN_INITIAL_C,
    QM_RNN_PEEPHOLES,
    QM_RNN_W_SCALE,
    QM_RNN_W_ZERO_POINT,
    QM_RNN_R_SCALE,
    QM_RNN_R_ZERO_POINT,
    QM_RNN_INPUTS
};

typedef struct {
    const qm_cell_kind *kind;
    size_t steps, batch, width, hidden, directions;
    bool reversed, batch_first, coded;
    qm_gate gates[2 * QM_MOST_GATES];
} qm_recurrence;

qm_status qm_recurrence_read(const qm_call *call, qm_recurrence *out);

/* A direction has these products. Only a GRU has the last. */
typedef enum { QM_OF_INPUT, QM_OF_STATE, QM_OF_CANDIDATE, QM_CELL_PRODUCTS } qm_cell_product;

/* A product's weights. If they are floats, `codes` holds those, and there are no scales. */
qm_coded_matrix qm_recurrence_weights(const qm_call *call, const qm_recurrence *r, size_t direction,
                                      qm_cell_product product);

typedef struct {
    /* y = x * weights, without a bias. The operators on codes quantize each row as a token. */
    void (*multiply)(const void *user, size_t direction, qm_cell_product product, const float *x,
                     size_t rows, float *y);
    const void *user;
} qm_cell_products;

/* How many floats of `room` a run needs. */
size_t qm_recurrence_room(const qm_recurrence *r);
qm_status qm_recurrence_run(const qm_call *call, const qm_recurrence *r, qm_cell_products products,
                            float *room);

#endif
