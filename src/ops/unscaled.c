#include "ops/unscaled.h"

static qm_shape zero_point_shape(const qm_call *call, size_t at, int axis)
{
    qm_shape shape = call->in[at + 2]->shape;
    if (shape.rank == 1)
        while (shape.rank < call->in[at]->shape.rank - axis)
            shape.dims[shape.rank++] = 1;
    return shape;
}

qm_status qm_require_unscaled_codes(const qm_call *call, size_t at, int axis)
{
    const qm_dtype dtype = call->in[at]->dtype;
    QM_TRY(qm_require_type(call, at, dtype == QM_INT8 ? QM_INT8 : QM_UINT8));
    QM_TRY(qm_require_type(call, at + 2, dtype));
    if (!call->in[at + 2] || qm_tensor_count(call->in[at + 2]) == 1)
        return QM_OK;
    const qm_shape shape = zero_point_shape(call, at, axis);
    return qm_require_broadcast(call, &shape, &call->in[at]->shape);
}

const float *qm_unscaled_operand(const qm_call *call, size_t at, int axis)
{
    const qm_tensor *codes = call->in[at], *zero_points = call->in[at + 2];
    const size_t count = qm_tensor_count(codes);
    float *numbers = QM_NEW(call->scratch, float, count);
    if (numbers)
        qm_convert(QM_FLOAT32, numbers, codes->dtype, codes->data, count);
    if (!numbers || !zero_points)
        return numbers;
    const qm_shape shape = zero_point_shape(call, at, axis);
    const bool several = qm_tensor_count(zero_points) > 1;
    for (size_t i = 0; i < count; i++)
        numbers[i] -= (float)qm_tensor_int(
            zero_points, several ? qm_broadcast_index(&shape, &codes->shape, i) : 0);
    return numbers;
}

qm_dtype qm_type_of_sums(const qm_node *node, size_t output)
{
    (void)node;
    (void)output;
    return QM_INT32;
}

void qm_store_product(const qm_call *call, size_t index, double sum, const qm_requant *requant,
                      size_t channel)
{
    if (call->out[0].dtype == QM_INT32)
        qm_store_int(QM_INT32, call->out[0].data, index, (int64_t)sum);
    else
        qm_store_sum(call, index, sum, requant, channel);
}
