#include "passes/transposed.h"

#include "graph/attr.h"
#include "graph/edit.h"
#include "kernels/kernels.h"

qm_value *qm_transposed_matrix(const qm_value *value)
{
    const qm_node *node = value ? value->producer : NULL;
    qm_value *matrix = qm_node_is(node, "Transpose") ? qm_node_input(node, 0) : NULL;
    if (!matrix || matrix->tensor.shape.rank != 2)
        return NULL;
    const qm_ints perm = qm_attr_ints(node, "perm");
    const bool swaps = perm.count == 2 && perm.items[0] == 1 && perm.items[1] == 0;
    return perm.count == 0 || swaps ? matrix : NULL;
}

qm_value *qm_add_transposed_codes(const qm_value *codes, qm_shape shape)
{
    qm_value *moved = qm_graph_add_constant(codes->graph, codes->name, "_transposed",
                                            &(qm_tensor){codes->tensor.dtype, shape, NULL});
    const size_t depth = (size_t)shape.dims[shape.rank - 2],
                 rows = (size_t)shape.dims[shape.rank - 1];
    for (size_t at = 0; moved && at < qm_shape_count(&shape); at += rows * depth)
        qm_transpose(rows, depth, 1, (const uint8_t *)codes->tensor.data + at, depth,
                     (uint8_t *)moved->tensor.data + at, rows);
    return moved;
}
