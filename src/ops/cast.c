/* From one element type to another. */
#include "ops/families.h"

static qm_status cast(const qm_call *call)
{
    const qm_tensor *x = call->in[0], *y = call->out;
    qm_convert(y->dtype, y->data, x->dtype, x->data, qm_tensor_count(x));
    return QM_OK;
}

static qm_dtype cast_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_attr_dtype(node, "to", QM_UNDEFINED);
}

const qm_op qm_cast_ops[] = {
    {"Cast", 1, 1, qm_shape_of_input, cast, QM_FLOW_ELEMENTWISE, .type = cast_type},
    {0},
};
