/* The ways to store a matrix. Each has a file beside this one. */
#ifndef QM_QUANT_MODES_STORAGE_H
#define QM_QUANT_MODES_STORAGE_H

#include "kernels/blocks.h"
#include "ops/floats.h"
#include "quant/modes/matrix.h"
#include "quant/modes/writer.h"

typedef struct {
    size_t group;
    bool per_token, standard;
    bool refines; /* it may spend time on accuracy */
} qm_storage_settings;

/* All values that these take and give are float32, but for the indices. */
typedef struct qm_storage {
    int64_t least_opset;
    qm_status (*encode)(qm_matrix *m, const qm_storage_settings *settings, qm_matrix_work *work);
    /* x * transpose(rows) */
    qm_value *(*multiply)(const qm_writer *w, const qm_storage_settings *settings,
                          const qm_matrix *m, qm_value *x);
    qm_value *(*look_up)(const qm_writer *w, const qm_storage_settings *settings,
                         const qm_matrix *m, qm_value *indices);
    /* All the rows, as a matrix. */
    qm_value *(*decode)(const qm_writer *w, const qm_storage_settings *settings,
                        const qm_matrix *m);
} qm_storage;

enum { QM_FIRST_OPSET_WITH_BLOCKS = 21 }; /* and with codes of 4 bits */

/* The third cannot decode; the fourth is the same in standard operators. The last only looks up. */
extern const qm_storage qm_store_dynamic, qm_store_halves, qm_store_packed, qm_store_blocked,
    qm_store_rows;

/* Rounds a block to codes of 4 or 8 bits. If it is `centred`, the zero point is the middle code,
 * and the scale may be negative. With `importances`, by which squared errors count, it searches for
 * the best grid. */
qm_affine qm_round_block(const float *weights, size_t count, int bits, bool centred,
                         const float *importances, uint8_t *codes);

/* For a matrix with `maps`, as a qm_rows_fn: sets those of the rows, and moves each weight to a
 * value that has a code. */
void qm_settle_blocks(const qm_matrix *m, const qm_storage_settings *settings, size_t first,
                      size_t count, float *rows);

/* Makes an LSTM, whose matrices qm_store_dynamic encoded, a DynamicQuantizeLSTM. */
void qm_write_dynamic_lstm(const qm_writer *w, qm_matrix *const matrices[2]);

#endif
