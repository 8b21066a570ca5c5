/* The same elements in another order. */
#include "ops/families.h"
#include "ops/floats.h"
#include "ops/lists.h"
#include "ops/view.h"

static qm_status transposed_view(const qm_call *call, qm_view *out)
{
    const int rank = call->in[0]->shape.rank;
    qm_list list;
    QM_TRY(qm_attr_list(call, "perm", &list));
    if (list.count == 0)
        for (; list.count < rank; list.count++)
            list.items[list.count] = rank - 1 - list.count;
    QM_REQUIRE(call, list.count == rank, "'perm' has %d axes, but the input has %d", list.count,
               rank);
    qm_axes order;
    QM_TRY(qm_resolve_axes(call, &list, rank, &order));
    *out = qm_view_permute(call->in[0], order.items);
    return QM_OK;
}

static qm_status transpose_shape(const qm_call *call)
{
    qm_view view;
    QM_TRY(transposed_view(call, &view));
    call->out[0].shape = view.shape;
    return QM_OK;
}

static qm_status transpose(const qm_call *call)
{
    qm_view view;
    QM_TRY(transposed_view(call, &view));
    qm_view_copy(qm_view_of(call->out), view);
    return QM_OK;
}

static int transpose_rank(const qm_node *node)
{
    const size_t count = qm_attr_ints(node, "perm").count;
    return count > 0 && count <= QM_MAX_RANK ? (int)count : qm_rank_of_input(node);
}

/* Small enough to square. */
static qm_status find_block(const qm_call *call, int64_t *block)
{
    *block = qm_attr_int(call->node, "blocksize", 0);
    QM_REQUIRE(call, *block > 0 && *block <= INT32_MAX, "'blocksize' is %" PRId64, *block);
    return qm_require_rank_between(call, 0, 4, 4);
}

static qm_status to_space_shape(const qm_call *call)
{
    const int64_t *x = call->in[0]->shape.dims;
    int64_t block, height, width;
    QM_TRY(find_block(call, &block));
    QM_REQUIRE(call,
               x[1] % (block * block) == 0 && !__builtin_mul_overflow(x[2], block, &height) &&
                   !__builtin_mul_overflow(x[3], block, &width),
               "shape %s does not fit blocks of %" PRId64, QM_SHAPE_OF(call->in[0]), block);
    call->out[0].shape = (qm_shape){4, {x[0], x[1] / (block * block), height, width}};
    return QM_OK;
}

static qm_status to_depth_shape(const qm_call *call)
{
    const int64_t *x = call->in[0]->shape.dims;
    int64_t block, channels;
    QM_TRY(find_block(call, &block));
    QM_REQUIRE(call,
               x[2] % block == 0 && x[3] % block == 0 &&
                   !__builtin_mul_overflow(x[1], block * block, &channels),
               "shape %s does not fit blocks of %" PRId64, QM_SHAPE_OF(call->in[0]), block);
    call->out[0].shape = (qm_shape){4, {x[0], channels, x[2] / block, x[3] / block}};
    return QM_OK;
}

/* Views the spatial tensor with the axes that the deep one has, which then is a plain view. */
static qm_status block_views(const qm_call *call, const qm_tensor *deep, const qm_tensor *spatial,
                             qm_view *deep_view, qm_view *spatial_view)
{
    enum { SAMPLE, CHANNEL, ROW, ROW_IN_BLOCK, COLUMN, COLUMN_IN_BLOCK, AXES };
    static const char *const modes[] = {"DCR", "CRD"};
    static const int orders[][AXES] = {
        {SAMPLE, ROW_IN_BLOCK, COLUMN_IN_BLOCK, CHANNEL, ROW, COLUMN},
        {SAMPLE, CHANNEL, ROW_IN_BLOCK, COLUMN_IN_BLOCK, ROW, COLUMN}};
    size_t mode;
    int64_t block;
    QM_TRY(qm_attr_choice(call, "mode", modes, QM_COUNT(modes), &mode));
    QM_TRY(find_block(call, &block));
    const int64_t *dims = deep->shape.dims;
    const qm_shape split = {AXES,
                            {dims[0], spatial->shape.dims[1], dims[2], block, dims[3], block}};
    *spatial_view =
        qm_view_permute(&(qm_tensor){spatial->dtype, split, spatial->data}, orders[mode]);
    *deep_view = qm_view_of(&(qm_tensor){deep->dtype, spatial_view->shape, deep->data});
    return QM_OK;
}

static qm_status depth_to_space(const qm_call *call)
{
    qm_view deep, spatial;
    QM_TRY(block_views(call, call->in[0], call->out, &deep, &spatial));
    qm_view_copy(spatial, deep);
    return QM_OK;
}

static qm_status space_to_depth(const qm_call *call)
{
    qm_view deep, spatial;
    QM_TRY(block_views(call, call->out, call->in[0], &deep, &spatial));
    qm_view_copy(deep, spatial);
    return QM_OK;
}

static qm_status reverse_shape(const qm_call *call)
{
    const int64_t time = qm_attr_int(call->node, "time_axis", 0);
    QM_REQUIRE(call, (time == 0 || time == 1) && qm_attr_int(call->node, "batch_axis", 1) == !time,
               "'time_axis' and 'batch_axis' must be 0 and 1, in either order");
    QM_TRY(qm_require_rank_between(call, 0, 2, QM_MAX_RANK));
    QM_TRY(qm_require_indices(call, 1));
    QM_TRY(qm_require_count(call, 1, qm_dim(call->in[0], !time)));
    return qm_shape_of_input(call);
}

static qm_status reverse_sequences(const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    const int time = (int)qm_attr_int(call->node, "time_axis", 0), batch = !time;
    QM_TRY(qm_copy_input(call));
    for (int64_t sample = 0; sample < x->shape.dims[batch]; sample++) {
        const int64_t length = qm_tensor_int(call->in[1], (size_t)sample);
        if (length < 0 || length > x->shape.dims[time])
            return QM_FAIL(call->err, QM_ERR_DATA,
                           "a length of %" PRId64 " is outside 0 to %" PRId64, length,
                           x->shape.dims[time]);
        const qm_view to = qm_view_slice(qm_view_of(call->out), batch, sample, 1, 1);
        const qm_view from = qm_view_slice(qm_view_of(x), batch, sample, 1, 1);
        qm_view_copy(qm_view_slice(to, time, 0, length, 1),
                     qm_view_slice(from, time, length - 1, length, -1));
    }
    return QM_OK;
}

const qm_op qm_transpose_ops[] = {
    QM_OP(Transpose, 1, 1, transpose_shape, transpose, QM_FLOW_SELECTS, .rank = transpose_rank),
    QM_OP(DepthToSpace, 1, 1, to_space_shape, depth_to_space, QM_FLOW_SELECTS,
          .rank = qm_rank_of_input),
    QM_OP(SpaceToDepth, 1, 1, to_depth_shape, space_to_depth, QM_FLOW_SELECTS,
          .rank = qm_rank_of_input),
    QM_OP(ReverseSequence, 2, 2, reverse_shape, reverse_sequences, QM_FLOW_SELECTS,
          .index_inputs = QM_INPUT(1), .rank = qm_rank_of_input),
    {0},
};
