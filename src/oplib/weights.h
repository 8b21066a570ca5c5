/* A matrix of integer weights with its scales, as the products and the embeddings take it. */
#ifndef QM_OPLIB_WEIGHTS_H
#define QM_OPLIB_WEIGHTS_H

#include "kernels/mixed.h"
#include "oplib/check.h"

/* Checks a weight of one of `types` with `bits` to a value, and its scales, and describes them. */
bool qm_require_weights(const qm_checker *check, const qm_tensor *weight, uint32_t types,
                        size_t bits, const qm_tensor *scales, qm_weight_rows *w);

#endif
