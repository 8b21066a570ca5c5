/* A constant that the dynamic and weight-only modes store in fewer bits. It is read a few rows at a
 * time, so that it is never in memory twice. */
#ifndef QM_QUANT_MODES_MATRIX_H
#define QM_QUANT_MODES_MATRIX_H

#include "base/threads.h"
#include "graph/edit.h"

/* A row is what one output of a product sums over, or one entry of a table. */
typedef struct {
    qm_value *stored;
    bool by_rows; /* else the constant is the transpose */
    size_t rows, depth;
    int bits;
    bool is_table, is_multiplied, is_recurrent;
    /* If set, what is encoded is (weight - centre) / spread, with one of each along the depth. */
    qm_value *centre, *spread;
    qm_value *codes, *scales, *zero_points; /* once it is encoded; the last two may be NULL */
} qm_matrix;

typedef struct {
    const qm_threads *threads;
    size_t private_bytes; /* of the constants so far */
    qm_error *err;
} qm_matrix_work;

/* Takes `count` rows from `first` on, which it may change. Several threads call it at once. */
typedef void qm_rows_fn(const qm_matrix *matrix, const void *user, size_t first, size_t count,
                        float *rows);
/* Refuses weights that are not finite. */
qm_status qm_matrix_visit(const qm_matrix *matrix, const qm_matrix_work *work, qm_rows_fn *visit,
                          const void *user);

/* Sets `centre` and `spread` if a grid that covers a row could not tell the rows apart. */
qm_status qm_matrix_standardize(qm_matrix *matrix, const qm_matrix_work *work);

/* A constant of zeros, named after the matrix. Those of a large model go to temporary files. */
qm_status qm_matrix_add_part(const qm_matrix *matrix, qm_matrix_work *work, const char *suffix,
                             qm_tensor tensor, qm_value **out);

#endif
