/* Tensors made from attributes and shapes alone. */
#include "ops/families.h"
#include "ops/lists.h"
#include "ops/view.h"

/* Of type QM_UNDEFINED for strings and sparse tensors. */
static qm_tensor constant_value(const qm_node *node)
{
    /* Passes look for `value` alone, so it wins if there are several. */
    const qm_attr *first = qm_attr_find(node, "value");
    for (const qm_attr *attr = first ? first : node->attrs; attr; attr = attr->next) {
        const bool is_list = attr->type == QM_ATTR_FLOATS || attr->type == QM_ATTR_INTS;
        const qm_shape shape = {is_list, {(int64_t)attr->count}};
        if (strncmp(attr->name, "value", strlen("value")) != 0)
            continue;
        if (attr->tensor)
            return *attr->tensor;
        if (attr->type == QM_ATTR_FLOAT || attr->type == QM_ATTR_FLOATS)
            return (qm_tensor){QM_FLOAT32, shape, (void *)attr->floats};
        if (attr->type == QM_ATTR_INT || attr->type == QM_ATTR_INTS)
            return (qm_tensor){QM_INT64, shape, (void *)attr->ints};
    }
    return (qm_tensor){0};
}

static qm_status constant_shape(const qm_call *call)
{
    call->out[0].shape = constant_value(call->node).shape;
    return QM_OK;
}

static qm_status constant(const qm_call *call)
{
    const qm_tensor value = constant_value(call->node);
    qm_convert(value.dtype, call->out[0].data, value.dtype, value.data, qm_tensor_count(&value));
    return QM_OK;
}

static qm_dtype constant_type(const qm_node *node, size_t output)
{
    (void)output;
    return constant_value(node).dtype;
}

static int constant_rank(const qm_node *node)
{
    return constant_value(node).shape.rank;
}

/* NULL stands for a float zero. */
static const qm_tensor *fill_value(const qm_node *node)
{
    const qm_attr *attr = qm_attr_find(node, "value");
    return attr ? attr->tensor : NULL;
}

static qm_status fill_shape(const qm_call *call)
{
    const qm_tensor *value = fill_value(call->node);
    QM_REQUIRE(call, !value || qm_tensor_count(value) == 1,
               "'value' has shape %s, but must hold 1 element", QM_SHAPE_OF(value));
    return qm_input_shape(call, 0, &call->out[0].shape);
}

static qm_status fill(const qm_call *call)
{
    qm_view_fill(qm_view_of(call->out), fill_value(call->node));
    return QM_OK;
}

static qm_dtype fill_type(const qm_node *node, size_t output)
{
    (void)output;
    const qm_tensor *value = fill_value(node);
    return value ? value->dtype : QM_FLOAT32;
}

static int fill_rank(const qm_node *node)
{
    return qm_list_length(node, 0);
}

static int64_t clamped_axis(const qm_call *call, const char *name, int64_t fallback)
{
    const int64_t rank = call->in[0]->shape.rank, axis = qm_attr_int(call->node, name, fallback);
    return axis < 0 ? QM_MAX(axis + rank, 0) : QM_MIN(axis, rank);
}

static qm_status dimensions_shape(const qm_call *call)
{
    const int64_t count = clamped_axis(call, "end", QM_MAX_RANK) - clamped_axis(call, "start", 0);
    call->out[0].shape = (qm_shape){1, {QM_MAX(count, 0)}};
    return QM_OK;
}

static qm_status dimensions(const qm_call *call)
{
    const int64_t *dims = call->in[0]->shape.dims + clamped_axis(call, "start", 0);
    memcpy(call->out[0].data, dims, qm_tensor_bytes(call->out));
    return QM_OK;
}

static qm_status size_shape(const qm_call *call)
{
    call->out[0].shape = (qm_shape){0};
    return QM_OK;
}

static qm_status size(const qm_call *call)
{
    *(int64_t *)call->out[0].data = (int64_t)qm_tensor_count(call->in[0]);
    return QM_OK;
}

static int size_rank(const qm_node *node)
{
    (void)node;
    return 0;
}

const qm_op qm_constant_ops[] = {
    QM_OP(Constant, 0, 0, constant_shape, constant, .type = constant_type, .rank = constant_rank),
    QM_OP(ConstantOfShape, 1, 1, fill_shape, fill, .shape_inputs = QM_INPUT(0), .type = fill_type,
          .rank = fill_rank),
    QM_OP(Shape, 1, 1, dimensions_shape, dimensions, QM_FLOW_MEASURES, .type = qm_type_int64,
          .rank = qm_rank_one),
    QM_OP(Size, 1, 1, size_shape, size, QM_FLOW_MEASURES, .type = qm_type_int64, .rank = size_rank),
    {0},
};
