/* The operands of ConvInteger and MatMulInteger, which have zero points but no scales, and whose
 * results are the int32 sums themselves. */
#ifndef QM_OPS_UNSCALED_H
#define QM_OPS_UNSCALED_H

#include "ops/codes.h"

/* Input `at` + 2 is the zero point of input `at`. A vector lies along `axis`; any other shape
 * broadcasts. */
qm_status qm_require_unscaled_codes(const qm_call *call, size_t at, int axis);
/* The codes less their zero points. NULL if there is no memory. */
const float *qm_unscaled_operand(const qm_call *call, size_t at, int axis);
qm_dtype qm_type_of_sums(const qm_node *node, size_t output);

/* As qm_store_sum(), but an int32 output takes the sum itself, wrapped. */
void qm_store_product(const qm_call *call, size_t index, double sum, const qm_requant *requant,
                      size_t channel);

#endif
