#include "ops/ports.h"

#include "ops/layer.h"

static bool readers_agree(const qm_value *input, qm_affine *affine)
{
    bool found = false;
    QM_EACH_USE (use, input) {
        qm_affine own;
        if (qm_node_is(use->node, "Shape") || qm_node_is(use->node, "Size"))
            continue;
        if (!qm_node_is(use->node, "DequantizeLinear") || qm_use_index(use) != 0 ||
            !qm_tensor_affine(use->node, &own) ||
            (found && (own.scale != affine->scale || own.zero_point != affine->zero_point)))
            return false;
        *affine = own;
        found = true;
    }
    return found;
}

static bool find_map(const qm_value *value, qm_affine *affine)
{
    if (value->kind == QM_VALUE_INPUT)
        return readers_agree(value, affine);
    return qm_node_is(value->producer, "QuantizeLinear") &&
           qm_tensor_affine(value->producer, affine);
}

qm_port qm_port_of(const qm_value *value)
{
    qm_affine affine;
    if (!qm_is_byte_code(value->tensor.dtype) || !find_map(value, &affine))
        affine = (qm_affine){0};
    return (qm_port){value->name, value->tensor.dtype, value->tensor.shape, affine.scale,
                     affine.zero_point};
}
