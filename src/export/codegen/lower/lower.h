/* From the engine's operators to statements that call kernels. */
#ifndef QM_EXPORT_CODEGEN_LOWER_LOWER_H
#define QM_EXPORT_CODEGEN_LOWER_LOWER_H

#include "export/codegen/operand.h"
#include "ops/codes.h"

/* Fills a program whose plan has its shapes, and whose parameters are named. */
qm_status qm_lower_graph(qm_program *p);

/* Adds the statements of p->node. Only its data inputs are unknown, and those and its outputs have
 * elements, which are bytes or float32. If it has no kernel for this form, it says which form that
 * is and fails with QM_ERR_UNSUPPORTED; the caller adds the way out. */
typedef qm_status qm_emit_fn(qm_program *p, const qm_call *call);

/* products.c */
qm_emit_fn qm_emit_convolution, qm_emit_product;
/* pools.c */
qm_emit_fn qm_emit_max_pool, qm_emit_average_pool, qm_emit_float_average;
/* moves.c */
qm_emit_fn qm_emit_move, qm_emit_concat;
/* codes.c */
qm_emit_fn qm_emit_conversion, qm_emit_lookup, qm_emit_add, qm_emit_multiply, qm_emit_softmax;
/* reals.c */
qm_emit_fn qm_emit_arithmetic, qm_emit_clamp, qm_emit_leaky_relu, qm_emit_batch_norm, qm_emit_curve,
    qm_emit_float_softmax;
/* resize.c */
qm_emit_fn qm_emit_resize;

/* The engine turns int8 into uint8 wherever a conversion has one constant scale. */
static inline qm_status qm_require_unsigned(const qm_call *call, size_t input)
{
    if (call->in[input]->dtype != QM_UINT8)
        return QM_UNSUPPORTED(call, "generated code takes int8 only from a QuantizeLinear, or "
                                    "through a DequantizeLinear");
    return QM_OK;
}

#endif
