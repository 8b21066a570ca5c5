/* Keeps weights narrow that a file widens before it uses them. */
#include "engine/linear/group.h"
#include "kernels/blocks.h"
#include "passes/transposed.h"

static bool group_half_product(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *product = match->nodes[0];
    const bool transposed = qm_node_is(match->nodes[3], "Transpose");
    qm_value *w = match->values[transposed ? 4 : 3];
    if (w->tensor.dtype != QM_FLOAT16 || w->tensor.shape.rank != 2 ||
        qm_attr_int(match->nodes[2], "to", 0) != QM_FLOAT32 ||
        (transposed && !qm_transposed_matrix(match->values[3])))
        return false;
    qm_replace_group(product, product, "qmill.HalfMatMul", QM_INPUTS(match->values[1], w));
    qm_attr_set_int(product, "transB", transposed);
    return true;
}

/* A DequantizeLinear of a constant matrix by blocks, seen as a row for each output. */
typedef struct {
    qm_value *codes, *scales, *zero_points;
    int axis; /* of the depth */
    size_t rows, depth, block, blocks, bits;
} blocked;

/* With `or_rows`, a scale for each row counts as the same one for all of the row's blocks. */
static bool read_blocked(const qm_node *decoder, bool or_rows, blocked *out)
{
    const int64_t given = qm_attr_int(decoder, "block_size", 0),
                  axis = qm_attr_int(decoder, "axis", 1);
    const bool by_row = or_rows && given == 0;
    const int64_t block = by_row ? QM_LARGEST_BLOCK : given;
    blocked b = {decoder->operands[0].value, decoder->operands[1].value, qm_node_input(decoder, 2),
                 .axis = (int)(axis & 1) ^ by_row};
    const qm_tensor *codes = &b.codes->tensor;
    b.bits = qm_dtype_bits(codes->dtype);
    if (!qm_is_block_size(block) || codes->shape.rank != 2 || axis < -2 || axis > 1 ||
        qm_dtype_is_float(codes->dtype) || codes->dtype == QM_BOOL ||
        (b.bits != 4 && b.bits != 8) || decoder->outputs[0]->tensor.dtype != QM_FLOAT32 ||
        qm_tensor_count(codes) == 0)
        return false;
    b.rows = (size_t)codes->shape.dims[!b.axis];
    b.depth = (size_t)codes->shape.dims[b.axis];
    b.block = (size_t)block;
    b.blocks = qm_divide_up(b.depth, b.block);
    qm_shape parameters = codes->shape;
    parameters.dims[b.axis] = (int64_t)b.blocks;
    if (by_row)
        parameters = (qm_shape){1, {(int64_t)b.rows}};
    const qm_tensor *zero_points = qm_value_constant(b.zero_points);
    *out = b;
    return b.scales->tensor.dtype == QM_FLOAT32 &&
           qm_shape_equal(&b.scales->tensor.shape, &parameters) &&
           (!b.zero_points || (zero_points && zero_points->dtype == codes->dtype &&
                               qm_shape_equal(&zero_points->shape, &parameters)));
}

/* Where the codes, the scales or the zero points have element `i` of the `length` in a row. */
static size_t place_in(const blocked *b, const qm_value *value, size_t row, size_t i, size_t length)
{
    return value->tensor.shape.rank == 1 ? row
           : b->axis == 1                ? row * length + i
                                         : i * b->rows + row;
}

/* Unsigned, in rows of `length` codes that are padded to `padded`. NULL stands for zeros. */
static qm_value *pack_rows(const blocked *b, const qm_value *value, size_t length, size_t padded)
{
    const size_t bytes = qm_packed_size(padded, b->bits);
    const int64_t lowest = qm_dtype_min(b->codes->tensor.dtype);
    qm_value *packed = qm_graph_add_constant(
        b->codes->graph, b->codes->name, "_packed",
        &(qm_tensor){QM_UINT8, {2, {(int64_t)b->rows, (int64_t)bytes}}, NULL});
    for (size_t row = 0; packed && row < b->rows; row++) {
        for (size_t i = 0; i < length; i++) {
            const int64_t code =
                value ? qm_tensor_int(&value->tensor, place_in(b, value, row, i, length)) : 0;
            qm_pack_code((uint8_t *)packed->tensor.data + row * bytes, i, b->bits,
                         (int32_t)(code - lowest));
        }
    }
    return packed;
}

static qm_value *scales_by_row(const blocked *b)
{
    if (b->axis == 1 && b->scales->tensor.shape.rank == 2)
        return b->scales;
    const float *given = b->scales->tensor.data;
    qm_value *scales = qm_graph_add_constant(
        b->scales->graph, b->scales->name, "_by_row",
        &(qm_tensor){QM_FLOAT32, {2, {(int64_t)b->rows, (int64_t)b->blocks}}, NULL});
    for (size_t row = 0; scales && row < b->rows; row++)
        for (size_t i = 0; i < b->blocks; i++)
            ((float *)scales->tensor.data)[row * b->blocks + i] =
                given[place_in(b, b->scales, row, i, b->blocks)];
    return scales;
}

/* The codes take the place of the decoded matrix among the inputs. */
static void replace_by_packed(qm_node *node, const blocked *b, bool gathers)
{
    qm_value *codes = pack_rows(b, b->codes, b->depth, gathers ? b->depth : b->blocks * b->block);
    qm_value *zero_points = pack_rows(b, b->zero_points, b->blocks, b->blocks);
    qm_replace_group(
        node, node, gathers ? "com.microsoft.GatherBlockQuantized" : "com.microsoft.MatMulNBits",
        QM_INPUTS(gathers ? codes : qm_node_input(node, 0),
                  gathers ? qm_node_input(node, 1) : codes, scales_by_row(b), zero_points));
    qm_attr_set_int(node, "bits", (int64_t)b->bits);
    qm_attr_set_int(node, "block_size", (int64_t)b->block);
}

static bool group_block_product(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_node *product = match->nodes[0];
    const bool through = qm_node_is(match->nodes[2], "Transpose");
    const bool transposed = through != (qm_attr_int(product, "transB", 0) != 0);
    blocked b;
    if (!read_blocked(match->nodes[through ? 3 : 2], false, &b) || b.axis != transposed ||
        (through && !qm_transposed_matrix(match->values[2])) || qm_node_input(product, 2) ||
        qm_attr_int(product, "transA", 0) || qm_attr_float(product, "alpha", 1) != 1)
        return false;
    replace_by_packed(product, &b, false);
    qm_attr_set_int(product, "K", (int64_t)b.depth);
    qm_attr_set_int(product, "N", (int64_t)b.rows);
    return true;
}

static bool group_block_gather(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    blocked b;
    if (!read_blocked(match->nodes[1], true, &b) || b.axis != 1 || b.depth * b.bits % 8 != 0 ||
        qm_attr_int(match->nodes[0], "axis", 0) != 0)
        return false;
    replace_by_packed(match->nodes[0], &b, true);
    return true;
}

qm_status qm_group_weights(qm_module *module, qm_error *err)
{
    static const qm_rule rules[] = {
        {"MatMul(*, &Cast(const))", group_half_product},
        {"MatMul(*, &Cast(&Transpose(const)))", group_half_product},
        {"MatMul|Gemm(*, &DequantizeLinear(const, const))", group_block_product},
        {"MatMul|Gemm(*, &Transpose(&DequantizeLinear(const, const)))", group_block_product},
        {"Gather(&DequantizeLinear(const, const))", group_block_gather},
    };
    return qm_rewrite(module, rules, QM_COUNT(rules), err);
}
