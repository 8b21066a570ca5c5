/* What RNN, GRU and LSTM differ in: one step of one sequence, once its products are known. */
#ifndef QM_OPS_CELLS_H
#define QM_OPS_CELLS_H

#include "ops/gates.h"

enum { QM_MOST_GATES = 3 };

typedef struct {
    size_t hidden;
    const float *peepholes; /* may be NULL */
    const qm_gate *gates;
    bool variant; /* GRU's linear_before_reset, or LSTM's input_forget */
    float *h, *c;
    float *sums; /* a block of `hidden` for each part of the weights, with their biases */
} qm_cell;

typedef struct {
    size_t blocks;
    size_t state_blocks; /* whose sums hold the product with the state when `step` is called */
    void (*step)(const qm_cell *);
    /* A GRU's step only leaves in `c` what the last block multiplies. This takes the product. */
    void (*finish)(const qm_cell *, const float *product);
    size_t gate_count;
    const char *gates[QM_MOST_GATES];
    const char *variant;
} qm_cell_kind;

extern const qm_cell_kind qm_rnn_cell, qm_gru_cell, qm_lstm_cell;

#endif
