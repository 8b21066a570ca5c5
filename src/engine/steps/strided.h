/* Reading a batch of matrices where they lie, through the transposes, views and factors that
 * the graph puts before them. */
#ifndef QM_ENGINE_STEPS_STRIDED_H
#define QM_ENGINE_STEPS_STRIDED_H

#include "engine/steps/cluster.h"

/* Where the elements of a sequence are: a mixed radix, with its fastest digit first. */
typedef struct {
    struct {
        size_t size, stride;
    } digits[QM_MAX_RANK];
    size_t count;
} qm_places;

typedef struct {
    size_t input; /* of the step */
    qm_shape batch;
    qm_places starts; /* of the matrices */
    size_t rows, columns, row_stride, column_stride;
} qm_strided;

/* Takes as many of those nodes into the cluster as it can, and multiplies *factor by theirs; for
 * NULL it takes no factors. The value has two axes or more. With `dense_rows`, the column stride
 * will be 1. */
qm_strided qm_read_strided(qm_cluster *cluster, const qm_value *value, bool dense_rows,
                           float *factor);

/* Where the cluster's last node puts the elements of `value`, which is its result or the input that
 * it transposes. False if rows would not stay dense. */
bool qm_write_strided(const qm_cluster *cluster, const qm_value *value, qm_strided *out);

/* The offset of the matrix that broadcasts to number `matrix` of `batch`. */
size_t qm_matrix_start(const qm_strided *s, const qm_shape *batch, size_t matrix);

#endif
