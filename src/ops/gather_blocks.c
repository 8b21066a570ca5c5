/* GatherBlockQuantized: a DequantizeLinear by blocks, of only what a Gather reads. */
#include "kernels/blocks.h"
#include "ops/families.h"
#include "ops/floats.h"

enum { CODES, INDICES, SCALES, ZERO_POINTS };

typedef struct {
    qm_tensor table; /* with one element for each code */
    int gather_axis, block_axis;
    size_t block, blocks;
    size_t bits; /* that a code takes in memory */
} layout;

static qm_status read_layout(const qm_call *call, layout *l)
{
    const qm_node *node = call->node;
    const qm_tensor *codes = call->in[CODES];
    const int rank = codes->shape.rank;
    const int64_t block = qm_attr_int(node, "block_size", 128);
    const int64_t bits = codes->dtype == QM_UINT8 ? qm_attr_int(node, "bits", 4) : 8;
    QM_REQUIRE(call,
               codes->dtype == QM_UINT8 || codes->dtype == QM_UINT4 || codes->dtype == QM_INT4,
               "the table must be uint8, uint4 or int4, not %s", qm_dtype_name(codes->dtype));
    QM_REQUIRE(call, bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8");
    QM_REQUIRE(call, block > 0, "block_size must be positive");
    *l = (layout){*codes, .block = qm_to_size(block), .bits = (size_t)bits};
    QM_TRY(qm_resolve_axis(call, qm_attr_int(node, "gather_axis", 0), rank, &l->gather_axis));
    QM_TRY(qm_resolve_axis(call, qm_attr_int(node, "quantize_axis", 1), rank, &l->block_axis));
    QM_REQUIRE(call, bits == 8 || l->block_axis == rank - 1,
               "codes that share bytes must have their blocks on the last axis");
    l->table.shape.dims[rank - 1] *= 8 / bits;
    l->blocks = qm_divide_up(qm_dim(&l->table, l->block_axis), l->block);
    return QM_OK;
}

static qm_status gather_shape(const qm_call *call)
{
    layout l;
    QM_TRY(read_layout(call, &l));
    const qm_shape *table = &l.table.shape, *indices = &call->in[INDICES]->shape;
    qm_shape parameters = *table, *shape = &call->out[0].shape;
    parameters.dims[l.block_axis] = (int64_t)l.blocks;
    QM_TRY(qm_require_any_float(call, SCALES));
    QM_TRY(qm_require_dims(call, SCALES, parameters));
    parameters.dims[l.block_axis] = (int64_t)qm_packed_size(l.blocks, l.bits);
    QM_TRY(qm_require_type(call, ZERO_POINTS, l.table.dtype));
    QM_TRY(qm_require_dims(call, ZERO_POINTS, parameters));
    QM_TRY(qm_require_indices(call, INDICES));
    QM_TRY(qm_require_room(call, table->rank - 1 + indices->rank));
    *shape = (qm_shape){0};
    qm_shape_append(shape, table, 0, l.gather_axis);
    qm_shape_append(shape, indices, 0, indices->rank);
    qm_shape_append(shape, table, l.gather_axis + 1, table->rank);
    return QM_OK;
}

static int32_t code_at(const qm_tensor *codes, size_t at, size_t bits)
{
    return codes->dtype == QM_UINT8 ? qm_packed_code(codes->data, at, bits)
                                    : (int32_t)qm_tensor_int(codes, at);
}

/* Decodes the elements of the table from `first` to `end`. */
static void decode(const qm_call *call, const layout *l, size_t first, size_t end, float *y)
{
    const qm_around view = qm_around_axis(&l->table, l->block_axis);
    const size_t padded_blocks = qm_packed_size(l->blocks, l->bits) * 8 / l->bits;
    const int32_t middle = l->table.dtype == QM_UINT8 ? 1 << (l->bits - 1) : 0;
    for (size_t at = first; at < end;) {
        const size_t lane = at % view.inner, place = at / view.inner % view.size;
        const size_t outer = at / view.inner / view.size, block = place / l->block;
        const size_t alike =
            view.inner > 1 ? 1 : QM_MIN(l->block - place % l->block, view.size - place);
        const float scale = (float)qm_tensor_double(
            call->in[SCALES], (outer * l->blocks + block) * view.inner + lane);
        const int32_t zero_point =
            call->in[ZERO_POINTS]
                ? code_at(call->in[ZERO_POINTS],
                          (outer * padded_blocks + block) * view.inner + lane, l->bits)
                : middle;
        for (const size_t stop = QM_MIN(at + alike, end); at < stop; at++)
            *y++ = (float)(code_at(&l->table, at, l->bits) - zero_point) * scale;
    }
}

static qm_status gather(const qm_call *call)
{
    layout l;
    QM_TRY(read_layout(call, &l));
    const qm_around view = qm_around_axis(&l.table, l.gather_axis);
    const size_t count = qm_tensor_count(call->in[INDICES]);
    for (size_t i = 0; i < view.outer * count; i++) {
        size_t index;
        QM_TRY(qm_resolve_index(call, qm_tensor_int(call->in[INDICES], i % count),
                                (int64_t)view.size, &index));
        const size_t first = (i / count * view.size + index) * view.inner;
        decode(call, &l, first, first + view.inner, qm_floats_out(call, 0) + i * view.inner);
    }
    return QM_OK;
}

static qm_dtype gather_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_node_input(node, SCALES)->tensor.dtype;
}

const qm_op qm_gather_blocks_ops[] = {
    QM_OP_IN("com.microsoft", GatherBlockQuantized, 3, 4, gather_shape, gather,
             .index_inputs = QM_INPUT(INDICES), .in_float32 = true, .type = gather_type,
             .rank = qm_rank_of_gather),
    {0},
};
