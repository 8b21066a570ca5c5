/* Error-compensated rounding, as in GPTQ. A change v to a row of weights costs v * H *
 * transpose(v), where H is the Gram matrix of the layer's inputs. The weights are settled one by
 * one, those of the largest inputs first, and the ones that remain make up for what each has lost.
 */
#ifndef QM_QUANT_FIT_COMPENSATE_H
#define QM_QUANT_FIT_COMPENSATE_H

#include "quant/fit/matrices.h"

enum { QM_LANES = 16 }; /* rows of weights that are settled together */

/* H with its damping, sorted and factored. */
typedef struct {
    size_t depth;
    struct qm_ranked_input *order;
    float *importances; /* H's diagonal, as the inputs come, */
    float unit;         /* relative to this */
    qm_grid factor, pulls;
} qm_curvature;

/* Makes room for so many inputs, and for a pull on so many rows. */
bool qm_curvature_init(qm_curvature *curvature, size_t depth, size_t pulled_rows, qm_arena *arena);

/* `moments` has H in the lower triangle of its top square. Each row below is a pull on a row of
 * weights: the sum of the inputs times the error that its output has already. `damping` is relative
 * to the diagonal; it draws the weights toward what they are. */
void qm_curvature_set(qm_curvature *curvature, const qm_algebra *algebra, qm_grid moments,
                      float damping);

/* Replaces the best value of weight `k` in each row by one that it can take. */
typedef void qm_settle_fn(void *user, size_t k, size_t rows, float *values);

/* Both change up to QM_LANES rows of weights, with `scratch` for QM_LANES * depth floats. The first
 * follows the pulls from `first` on to the least error, by least squares. */
void qm_refit(const qm_curvature *curvature, const qm_kernels *kernels, qm_grid weights,
              size_t first, float *scratch);
void qm_compensate(const qm_curvature *curvature, const qm_kernels *kernels, qm_grid weights,
                   qm_settle_fn *settle, void *user, float *scratch);

#endif
