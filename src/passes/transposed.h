/* Matrices that are transposed, in the graph or in memory. */
#ifndef QM_PASSES_TRANSPOSED_H
#define QM_PASSES_TRANSPOSED_H

#include "graph/graph.h"

/* What the value is the transpose of, if a Transpose of a matrix makes it; else NULL. */
qm_value *qm_transposed_matrix(const qm_value *value);

/* A new constant of `shape`. It has the rows of a matrix of bytes as its columns, in as many
 * matrices as its first axis says if it has three. This is an edit in the sense of graph/edit.h. */
qm_value *qm_add_transposed_codes(const qm_value *codes, qm_shape shape);

#endif
