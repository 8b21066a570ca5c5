/* Elementwise operators on codes. */
#include <math.h>

#include "ops/codes.h"
#include "ops/families.h"

enum { OUTPUT_SCALE_AT = 6 };

static qm_status binary_shape(const qm_call *call)
{
    QM_TRY(qm_require_codes(call, QM_FIRST_AT, 1));
    QM_TRY(qm_require_codes(call, QM_SECOND_AT, 1));
    QM_TRY(qm_require_output_codes(call, OUTPUT_SCALE_AT));
    call->out[0].shape = call->in[QM_FIRST_AT]->shape;
    return qm_broadcast(call, &call->out[0].shape, &call->in[QM_SECOND_AT]->shape);
}

static int32_t code_at(const qm_call *call, size_t input, size_t index)
{
    const qm_tensor *codes = call->in[input];
    const size_t source = qm_broadcast_index(&codes->shape, &call->out[0].shape, index);
    return (int32_t)qm_tensor_int(codes, source);
}

qm_add_params qm_call_add_params(const qm_call *call)
{
    const qm_format format = qm_call_output_format(call);
    return qm_add_prepare(qm_call_affine(call, QM_FIRST_AT + 1, 0),
                          qm_call_affine(call, QM_SECOND_AT + 1, 0),
                          qm_call_affine(call, OUTPUT_SCALE_AT, 0), &format);
}

qm_fixed_add qm_call_fixed_add(const qm_call *call)
{
    const qm_format format = qm_call_output_format(call);
    return qm_fixed_add_prepare(&call->node->placement.arithmetic,
                                qm_call_affine(call, QM_FIRST_AT + 1, 0),
                                qm_call_affine(call, QM_SECOND_AT + 1, 0),
                                qm_call_affine(call, OUTPUT_SCALE_AT, 0), &format);
}

static int32_t add_in_floats(int32_t a, int32_t b, const qm_add_params *p)
{
    const float sum = fmaf((float)a, p->a_ratio, fmaf((float)b, p->b_ratio, p->offset));
    return qm_clamp(qm_round_even(sum), p->min, p->max);
}

static qm_status add(const qm_call *call)
{
    const bool in_integers = qm_adds_in_integers(&call->node->placement.arithmetic);
    const qm_add_params floats = qm_call_add_params(call);
    const qm_fixed_add fixed = in_integers ? qm_call_fixed_add(call) : (qm_fixed_add){0};
    const qm_tensor *y = call->out;
    for (size_t i = 0, count = qm_tensor_count(y); i < count; i++) {
        const int32_t a = code_at(call, QM_FIRST_AT, i), b = code_at(call, QM_SECOND_AT, i);
        qm_store_int(y->dtype, y->data, i,
                     in_integers ? qm_add_fixed(a, b, &fixed) : add_in_floats(a, b, &floats));
    }
    return QM_OK;
}

qm_status qm_multiply_requant(const qm_call *call, qm_arena *arena, qm_requant *out)
{
    const float second = qm_call_affine(call, QM_SECOND_AT + 1, 0).scale;
    const qm_ratio ratio = {qm_call_affine(call, QM_FIRST_AT + 1, 0).scale, .weight = &second,
                            .weight_count = 1};
    return qm_call_requant(call, ratio, OUTPUT_SCALE_AT, 1, arena, out);
}

static qm_status multiply(const qm_call *call)
{
    qm_requant requant;
    QM_TRY(qm_multiply_requant(call, call->scratch, &requant));
    const int32_t a_zero = qm_call_affine(call, QM_FIRST_AT + 1, 0).zero_point;
    const int32_t b_zero = qm_call_affine(call, QM_SECOND_AT + 1, 0).zero_point;
    for (size_t i = 0, count = qm_tensor_count(call->out); i < count; i++) {
        const int32_t a = code_at(call, QM_FIRST_AT, i), b = code_at(call, QM_SECOND_AT, i);
        qm_store_sum(call, i, (a - a_zero) * (b - b_zero), &requant, 0);
    }
    return QM_OK;
}

static qm_status lookup_shape(const qm_call *call)
{
    QM_TRY(qm_require_8_bits(call, call->in[0]->dtype));
    QM_TRY(qm_require_8_bits(call, call->in[1]->dtype));
    QM_TRY(qm_require_count(call, 1, 256));
    return qm_shape_of_input(call);
}

/* The table is indexed by a code's byte, so it starts at 0 for int8 too. */
static qm_status lookup(const qm_call *call)
{
    const uint8_t *x = call->in[0]->data, *table = call->in[1]->data;
    uint8_t *y = call->out[0].data;
    for (size_t i = 0, count = qm_tensor_count(call->out); i < count; i++)
        y[i] = table[x[i]];
    return QM_OK;
}

static qm_dtype lookup_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_node_input(node, 1)->tensor.dtype;
}

const qm_op qm_qlinear_ops[] = {
    QM_OP_IN("com.microsoft", QLinearAdd, 2, 8, binary_shape, add, .flow = QM_FLOW_COMPUTES),
    QM_OP_IN("com.microsoft", QLinearMul, 2, 8, binary_shape, multiply, .flow = QM_FLOW_COMPUTES),
    /* Any function of one 8-bit tensor. The engine makes these, so every build has it. */
    {"qmill.Lookup", 2, 2, lookup_shape, lookup, .type = lookup_type, .rank = qm_rank_of_input},
    {0},
};
