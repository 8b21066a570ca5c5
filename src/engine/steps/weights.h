/* What the steps with weights share: their operands, their output stage and their packed form. */
#ifndef QM_ENGINE_STEPS_WEIGHTS_H
#define QM_ENGINE_STEPS_WEIGHTS_H

#include "engine/steps/steps.h"
#include "kernels/pack.h"
#include "ops/codes.h"

typedef struct {
    qm_filters filters; /* of one group; the step sets the counts and strides */
    qm_requant requant;
    qm_bounds bounds;
    const int32_t *zero_points; /* of the packed weights, by channel; NULL if all are 0 */
    size_t in_size, out_size;   /* bytes per element */
} qm_weights;

/* Whether the kernels take these types, and everything but the first two operands is constant. */
bool qm_weights_fit(const qm_call *call, size_t channels);
bool qm_weights_are_constant(const qm_call *call);
bool qm_weights_have_zero_points(const qm_call *call);
qm_status qm_weights_read(qm_plan *plan, const qm_group *group, size_t channels, qm_weights *out);

/* Whether the threads of a product take rows, and not panels. They do where there are enough, as in
 * the steps before and after, so that few activations go from one core's cache to another's. */
static inline bool qm_threads_take_rows(size_t rows, size_t threads)
{
    enum { LEAST_ROWS = 18 }; /* for a thread, or its time goes to reading the weights */
    return rows >= threads * LEAST_ROWS;
}

/* The weights in `entry`, a field of a qm_packed: from an earlier plan or, if *fresh, still to be
 * filled. */
qm_status qm_weights_cache(qm_plan *plan, void **entry, size_t bytes, void **out, bool *fresh);

#endif
