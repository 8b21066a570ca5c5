/* Reading a formula that uses the statistics of the rows of x. A mean is linear, so however an
 * exporter spells the variance, it multiplies out to the mean square less the square of the mean.
 */
#ifndef QM_PASSES_STATISTICS_H
#define QM_PASSES_STATISTICS_H

#include "passes/formula.h"

/* The symbols. The deviation is the formula's one square root, and the vectors are its constants.
 */
enum { QM_MEAN = QM_X + 1, QM_MEAN_SQUARE, QM_DEVIATION, QM_FIRST_VECTOR, QM_VECTORS = 2 };

typedef struct {
    int axes;    /* how many trailing ones are reduced; 0 before the first reduction */
    double size; /* of a row, which turns a sum into a mean */
    const qm_value *deviation;
    qm_polynomial radicand;
    qm_polynomial floored; /* what is kept from falling below zero; empty if nothing is */
    qm_value *vectors[QM_VECTORS];
} qm_statistics;

/* The landmark of such a formula. */
bool qm_is_square_root(const qm_node *node);
/* As qm_formula_read_whole(), for rows of `size` elements. */
bool qm_statistics_read(qm_formula *f, double size, qm_statistics *n, qm_polynomial *result);

#endif
