/* A constant that the dynamic and weight-only modes store in fewer bits. It is read a few rows at a
 * time, so that it is never in memory twice. */
#ifndef QM_QUANT_MODES_MATRIX_H
#define QM_QUANT_MODES_MATRIX_H

#include "base/threads.h"
#include "graph/edit.h"
#include "quant/fit/compensate.h"
#include "scheme/format.h"

/* A row is what one output of a product sums over, or one entry of a table. */
typedef struct {
    qm_value *stored;
    bool by_rows; /* else the constant is the transpose */
    size_t rows, depth;
    const struct qm_storage *storage;
    qm_format format; /* for the dynamic mode */
    int bits;
    bool is_table, is_multiplied, is_recurrent;
    /* What is encoded is (weight - centre) / spread, with one of each along the depth. The centre
     * may be NULL, or both. */
    qm_value *centre, *spread;
    const float *input_sizes; /* along the depth, relative to the median; may be NULL */
    /* While samples guide its rounding: a map for each block and, perhaps, what errors cost. */
    qm_affine *maps;
    const qm_curvature *curvature;
    qm_value *codes, *scales, *zero_points; /* once it is encoded; the last two may be NULL */
    qm_value *decoded;                      /* once a recurrent layer reads it */
} qm_matrix;

static inline float qm_input_size(const qm_matrix *matrix, size_t k)
{
    return matrix->input_sizes ? matrix->input_sizes[k] : 1;
}

typedef struct {
    const qm_threads *threads;
    size_t private_bytes; /* of the constants so far */
    qm_error *err;
} qm_matrix_work;

/* Takes up to QM_LANES rows from `first` on, which it may change. Beyond that many lies scratch for
 * as many more. Several threads call it at once. */
typedef void qm_rows_fn(const qm_matrix *matrix, const void *user, size_t first, size_t count,
                        float *rows);
/* Refuses weights that are not finite. */
qm_status qm_matrix_visit(const qm_matrix *matrix, const qm_matrix_work *work, qm_rows_fn *visit,
                          const void *user);

/* Divides sizes by their median, and keeps them within a factor of 16 of it. If there is no such
 * measure, all become 1. `scratch` has room for as many. */
void qm_relate_to_median(float *sizes, size_t count, float *scratch);

/* What the roundings of a product depend on. */
typedef enum {
    QM_SCALES_BY_TENSOR, /* one for a whole row of inputs, and one for a whole row of weights */
    QM_SCALES_BY_GROUP
} qm_scaling;

/* Sets `centre` and `spread` where that is likely to lessen the noise. */
qm_status qm_matrix_standardize(qm_matrix *matrix, qm_scaling scaling, const qm_matrix_work *work);

/* A constant of zeros, named after the matrix. Those of a large model go to temporary files. */
qm_status qm_matrix_add_part(const qm_matrix *matrix, qm_matrix_work *work, const char *suffix,
                             qm_tensor tensor, qm_value **out);

#endif
