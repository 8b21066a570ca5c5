/* Comparisons and tests, and choosing by their results. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/families.h"

#define COMPARISON(name, expression)                                                               \
    QM_BINARY_FLOATS(name, uint8_t, expression)                                                    \
    QM_BINARY_INTEGER(name, int64_t, expression)                                                   \
    QM_BINARY_NATURAL(name, expression)                                                            \
    static const qm_binary name = {name##_floats, name##_real, name##_integer, name##_natural}

COMPARISON(equal, a == b);
COMPARISON(less, a < b);
COMPARISON(less_or_equal, a <= b);
COMPARISON(greater, a > b);
COMPARISON(greater_or_equal, a >= b);

static qm_status is_nan(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    uint8_t *y = call->out[0].data;
    /* Only a NaN differs from itself. */
    qm_binary_apply(&equal, call->out, x, x);
    for (size_t i = 0, count = qm_tensor_count(x); i < count; i++)
        y[i] = !y[i];
    return QM_OK;
}

static qm_status is_infinite(const qm_call *call)
{
    const bool negative = qm_attr_int(call->node, "detect_negative", 1);
    const bool positive = qm_attr_int(call->node, "detect_positive", 1);
    const qm_tensor *x = call->in[0];
    const float *floats = x->dtype == QM_FLOAT32 ? x->data : NULL;
    uint8_t *y = call->out[0].data;
    for (size_t i = 0, count = qm_tensor_count(x); i < count; i++) {
        const double value = floats ? floats[i] : qm_tensor_double(x, i);
        y[i] = isinf(value) && (value < 0 ? negative : positive);
    }
    return QM_OK;
}

static qm_status where_shape(const qm_call *call)
{
    QM_TRY(qm_require_type(call, 0, QM_BOOL));
    QM_TRY(qm_require_type(call, 2, call->in[1]->dtype));
    return qm_broadcast_shape(call);
}

/* Inlined for a constant size, where memcpy() is a single move. */
static inline void choose_elements(const qm_walk *row, size_t size)
{
    char *out = row->data[0];
    const char *condition = row->data[1], *yes = row->data[2], *no = row->data[3];
    const size_t step = (size_t)row->step[1], yes_step = (size_t)row->step[2] * size,
                 no_step = (size_t)row->step[3] * size;
    for (size_t i = 0, length = row->length; i < length; i++)
        memcpy(out + i * size, condition[i * step] ? yes + i * yes_step : no + i * no_step, size);
}

static qm_status where(const qm_call *call)
{
    const qm_shape *shape = &call->out[0].shape;
    const qm_view views[] = {qm_view_of(call->out), qm_view_broadcast(call->in[0], shape),
                             qm_view_broadcast(call->in[1], shape),
                             qm_view_broadcast(call->in[2], shape)};
    const size_t size = qm_dtype_size(call->out[0].dtype);
    for (qm_walk row = qm_walk_start(views, 4); row.length; qm_walk_next(&row)) {
        if (size == sizeof(float))
            choose_elements(&row, sizeof(float));
        else
            choose_elements(&row, size);
    }
    return QM_OK;
}

static qm_dtype bool_type(const qm_node *node, size_t output)
{
    (void)node, (void)output;
    return QM_BOOL;
}

#define COMPARISON_OP(op, binary)                                                                  \
    QM_OP(op, 2, 2, qm_binary_shape, qm_binary_run, QM_FLOW_ELEMENTWISE, .type = bool_type,        \
          .detail = &(binary))

const qm_op qm_logic_ops[] = {
    COMPARISON_OP(Equal, equal),
    COMPARISON_OP(Less, less),
    COMPARISON_OP(LessOrEqual, less_or_equal),
    COMPARISON_OP(Greater, greater),
    COMPARISON_OP(GreaterOrEqual, greater_or_equal),
    QM_OP(IsNaN, 1, 1, qm_shape_of_input, is_nan, QM_FLOW_ELEMENTWISE, .type = bool_type),
    QM_OP(IsInf, 1, 1, qm_shape_of_input, is_infinite, QM_FLOW_ELEMENTWISE, .type = bool_type),
    QM_OP(Where, 3, 3, where_shape, where, QM_FLOW_ELEMENTWISE, .type = qm_type_of_input_1),
    {0},
};
