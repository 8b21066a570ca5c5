#include "engine/linear/group.h"

#include "ops/dynamic.h"

void qm_replace_group(qm_node *heir, qm_node *last, const char *op, qm_value *const *inputs,
                      size_t count)
{
    heir->op = op;
    heir->attrs = NULL;
    qm_node_set_inputs(heir, inputs, count);
    if (heir == last)
        return;
    qm_node_move(heir, last);
    qm_node_set_output(heir, 0, last->outputs[0]);
    qm_node_remove(last);
}

static bool take_bias(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *add = match->nodes[0], *product = match->nodes[1];
    const qm_tensor *bias = &match->values[4]->tensor, *w = &match->values[3]->tensor;
    const size_t input = qm_linear_bias_input(product);
    const int64_t columns = qm_node_is(product, "com.microsoft.MatMulNBits")
                                ? qm_attr_int(product, "N", 0)
                                : w->shape.dims[!qm_attr_int(product, "transB", 0)];
    if (qm_node_input(product, input) || bias->dtype != match->values[1]->tensor.dtype ||
        !qm_shape_equal(&bias->shape, &(qm_shape){1, {columns}}))
        return false;
    qm_node_set_input(product, input, match->values[4]);
    qm_node_set_output(product, 0, add->outputs[0]);
    qm_node_remove(add);
    return true;
}

qm_status qm_group_biases(qm_module *module, qm_error *err)
{
    static const qm_rule rule = {"Add(com.microsoft.DynamicQuantizeMatMul|"
                                 "com.microsoft.MatMulNBits|qmill.HalfMatMul(*, const), const)",
                                 take_bias};
    return qm_rewrite(module, &rule, 1, err);
}
