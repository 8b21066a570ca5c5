/* Values that a tensor's readers cannot tell apart need no codes. */
#ifndef QM_QUANT_SATURATION_H
#define QM_QUANT_SATURATION_H

#include "graph/graph.h"
#include "kernels/kernels.h"

typedef struct {
    /* Beyond these, the readers' results no longer change by as much as an 8-bit step. They are
     * infinite where the readers do not saturate. */
    qm_bounds bounds;
    const qm_value *addend; /* if set, the bounds are those of the tensor plus this */
} qm_saturation;

/* `largest` is the largest of its elements that was seen. */
qm_saturation qm_saturation_of(const qm_value *value, float largest);

/* The one function through which all readers get a tensor. A zeroed one is the identity. */
typedef struct {
    double (*at)(double x, double parameter);
    double parameter;
} qm_response;

qm_response qm_response_of(const qm_value *value);

static inline double qm_respond(qm_response response, double x)
{
    return response.at ? response.at(x, response.parameter) : x;
}

#endif
