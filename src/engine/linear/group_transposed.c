/* Attention multiplies by its keys transposed. A product can read them as they lie, which spares a
 * decoder a copy of its whole cache for each token. */
#include "engine/linear/group.h"

static bool absorb_transpose(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    const qm_ints perm = qm_attr_ints(match->nodes[2], "perm");
    qm_value *keys = match->values[3];
    const int64_t rank = keys->tensor.shape.rank;
    if (keys->tensor.dtype != QM_FLOAT32 || rank < 3 || perm.count != (size_t)rank)
        return false;
    for (int64_t axis = 0; axis < rank; axis++)
        if (perm.items[axis] != (axis < rank - 2 ? axis : 2 * rank - 3 - axis))
            return false;
    qm_node_set_input(match->nodes[0], 1, keys);
    qm_attr_set_int(match->nodes[0], "transB", 1);
    return true;
}

qm_status qm_group_transposed(qm_module *module, qm_error *err)
{
    static const qm_rule rule = {"MatMul(*, Transpose(*))", absorb_transpose};
    return qm_rewrite(module, &rule, 1, err);
}
