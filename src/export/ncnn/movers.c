/* The operators that only move elements. Tensors may have more axes than blobs, so these work on
 * one axis at a time, with the axes before it and those after it each taken as one. */
#include <float.h>
#include <math.h>

#include "export/ncnn/net.h"
#include "ops/lists.h"

/* A blob on its way, and the tensor that it stands for. */
typedef struct {
    qm_blob blob;
    qm_shape tensor;
} work;

static work start(qm_net *net)
{
    return (work){qm_net_read_any(net, 0), net->call.in[0]->shape};
}

/* Adds a layer that gives an axis a new size, and returns that axis of its blob. */
static int resize_axis(qm_net *net, work *w, const char *type, int axis, int64_t size)
{
    int own = axis;
    const qm_blob input = qm_net_reshape(net, w->blob, qm_blob_around(&w->tensor, &own));
    w->blob = qm_net_apply(net, type, input, NULL);
    w->blob.shape.dims[own] = w->tensor.dims[axis] = size;
    return own;
}

static qm_status same_elements(qm_net *net, const qm_translator *row)
{
    (void)row;
    return qm_net_yield(net, qm_net_read_any(net, 0));
}

/* ---- Cutting and joining ---- */

static void crop(qm_net *net, work *w, int axis, int64_t first, int64_t count)
{
    if (count == w->tensor.dims[axis])
        return;
    const int own = resize_axis(net, w, "Crop", axis, count);
    qm_net_set(net, w->blob, " -23309=1,%d -23310=1,%d -23311=1,%d", (int)first,
               (int)(first + count), own);
}

/* A pool over windows of one element takes every `step`th row or column. */
static void thin_out(qm_net *net, work *w, int axis, int64_t step)
{
    qm_shape *tensor = &w->tensor;
    const bool along_rows = axis == tensor->rank - 1 && axis > 0;
    const int middle = axis - along_rows;
    const qm_shape planes = {3,
                             {(int64_t)qm_shape_span(tensor, 0, middle), tensor->dims[middle],
                              (int64_t)qm_shape_span(tensor, middle + 1, tensor->rank)}};
    w->blob = qm_net_apply(net, "Pooling", qm_net_reshape(net, w->blob, planes), " 0=0 1=1 5=1");
    qm_net_set(net, w->blob, " 2=%d 12=%d", along_rows ? (int)step : 1, along_rows ? 1 : (int)step);
    w->blob.shape.dims[1 + along_rows] = tensor->dims[axis] = (tensor->dims[axis] - 1) / step + 1;
}

static qm_status slice(qm_net *net, const qm_translator *row)
{
    (void)row;
    qm_range ranges[QM_MAX_RANK];
    QM_TRY(qm_slice_ranges(&net->call, ranges));
    work w = start(net);
    for (int axis = 0; axis < w.tensor.rank; axis++) {
        const qm_range range = ranges[axis];
        const int64_t step = range.count > 1 ? range.step : 1;
        if (step < 0)
            return QM_NCNN_REFUSE(net, "it goes backward along axis %d", axis);
        crop(net, &w, axis, range.start,
             QM_MIN(range.count * step, w.tensor.dims[axis] - range.start));
        if (step > 1)
            thin_out(net, &w, axis, step);
    }
    return qm_net_yield(net, w.blob);
}

static qm_status split(qm_net *net, const qm_translator *row)
{
    (void)row;
    int axis;
    QM_TRY(qm_call_axis(&net->call, 0, &axis));
    QM_TRY(qm_call_shape(&net->call)); /* also of the outputs that are left out */
    int64_t first = 0;
    for (size_t i = 0; i < net->node->output_count; i++) {
        const int64_t count = net->call.out[i].shape.dims[axis];
        if (net->node->outputs[i]) {
            work w = start(net);
            crop(net, &w, axis, first, count);
            qm_net_bind(net, net->node->outputs[i], w.blob);
        }
        first += count;
    }
    return QM_OK;
}

static qm_status gather(qm_net *net, const qm_translator *row)
{
    (void)row;
    int axis;
    size_t index;
    QM_TRY(qm_call_axis(&net->call, 0, &axis));
    if (qm_tensor_count(net->call.in[1]) != 1)
        return QM_NCNN_REFUSE(net, "it has more than one index");
    work w = start(net);
    QM_TRY(qm_resolve_index(&net->call, qm_tensor_int(net->call.in[1], 0), w.tensor.dims[axis],
                            &index));
    crop(net, &w, axis, (int64_t)index, 1);
    return qm_net_yield(net, w.blob);
}

static qm_status concat(qm_net *net, const qm_translator *row)
{
    (void)row;
    int axis, own;
    QM_TRY(qm_call_axis(&net->call, 0, &axis));
    qm_blob *parts = qm_module_alloc(net->model->module, net->node->input_count, sizeof *parts);
    size_t count = 0;
    for (size_t i = 0; parts && i < net->node->input_count; i++) {
        own = axis;
        if (qm_tensor_count(net->call.in[i]) > 0)
            parts[count++] = qm_net_read(net, i, qm_blob_around(&net->call.in[i]->shape, &own));
    }
    own = axis;
    const qm_blob result =
        qm_net_add(net, "Concat", parts, count, qm_blob_around(&net->call.out->shape, &own));
    qm_net_set(net, result, " 0=%d", own);
    return qm_net_yield(net, result);
}

/* ---- Growing ---- */

static qm_status pad(qm_net *net, const qm_translator *row)
{
    (void)row;
    static const char *const modes[] = {"constant", "edge", "reflect"};
    static const int first_ids[] = {2, 0, 7}; /* for the width, the height and the channels */
    size_t mode;
    qm_list pads;
    QM_TRY(qm_choose(qm_attr_string(net->node, "mode", modes[0]), modes, QM_COUNT(modes), &mode,
                     net->call.err));
    QM_TRY(qm_input_list(&net->call, 1, &pads));
    const qm_value *filling = qm_node_input(net->node, 2);
    work w = start(net);
    const int rank = w.tensor.rank;
    if (pads.count != 2 * rank || net->call.in[3] || (filling && !qm_value_constant(filling)))
        return QM_NCNN_REFUSE(net, "its axes or its value are not constants");
    const double value =
        filling && qm_tensor_count(&filling->tensor) ? qm_of_channel(filling, 0) : 0;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t before = pads.items[axis], after = pads.items[rank + axis];
        const int64_t kept = w.tensor.dims[axis] + QM_MIN(before, 0) + QM_MIN(after, 0);
        if (kept < 1 || (mode == 2 && QM_MAX(before, after) >= kept))
            return QM_NCNN_REFUSE(net, "too little is left of axis %d", axis);
        crop(net, &w, axis, QM_MAX(-before, 0), kept);
        if (before <= 0 && after <= 0)
            continue;
        const int own = resize_axis(net, &w, "Padding", axis, net->call.out->shape.dims[axis]);
        const int id = first_ids[w.blob.shape.rank - 1 - own];
        qm_net_set(net, w.blob, " %d=%d %d=%d 4=%zu 5=" QM_NCNN_FLOAT, id, (int)QM_MAX(before, 0),
                   id + 1, (int)QM_MAX(after, 0), mode, fmin(fmax(value, -FLT_MAX), FLT_MAX));
    }
    return qm_net_yield(net, w.blob);
}

/* Both Expand and Tile repeat each axis until it has the size of the result's. */
static qm_status repeat(qm_net *net, const qm_translator *row)
{
    (void)row;
    const qm_shape *x = &net->call.in[0]->shape, *y = &net->call.out->shape;
    work w = {qm_net_read_any(net, 0), *y};
    for (int axis = 0, own = x->rank - y->rank; axis < y->rank; axis++, own++)
        w.tensor.dims[axis] = own < 0 ? 1 : x->dims[own];
    for (int axis = 0; axis < y->rank; axis++) {
        const int copies = (int)(y->dims[axis] / w.tensor.dims[axis]);
        if (copies == 1)
            continue;
        const int own = resize_axis(net, &w, "Tile", axis, y->dims[axis]);
        qm_net_set(net, w.blob, " 0=%d 1=%d", own, copies);
    }
    return qm_net_yield(net, w.blob);
}

/* ---- Reordering ---- */

/* Lets the axes from `middle` to `end` change places with those from `first` to `middle`. */
static qm_blob swap_runs(qm_net *net, qm_blob blob, const qm_shape *tensor, int first, int middle,
                         int end)
{
    const int64_t outer = (int64_t)qm_shape_span(tensor, 0, first),
                  a = (int64_t)qm_shape_span(tensor, first, middle),
                  b = (int64_t)qm_shape_span(tensor, middle, end),
                  inner = (int64_t)qm_shape_span(tensor, end, tensor->rank);
    if (a == 1 || b == 1)
        return blob;
    const int rank = inner == 1 ? 3 : 4;
    blob = qm_net_reshape(net, blob, (qm_shape){rank, {outer, a, b, inner}});
    blob = qm_net_apply(net, "Permute", blob, inner == 1 ? " 0=1" : " 0=2");
    blob.shape = (qm_shape){rank, {outer, b, a, inner}};
    return blob;
}

/* Brings the axes to their places from the first on, neighbours together. */
static qm_status transpose(qm_net *net, const qm_translator *row)
{
    (void)row;
    const qm_shape *x = &net->call.in[0]->shape;
    const qm_ints perm = qm_attr_ints(net->node, "perm");
    int wanted[QM_MAX_RANK] = {0}, order[QM_MAX_RANK] = {0};
    for (int i = 0; i < x->rank; i++) {
        wanted[i] = perm.count ? (int)(perm.items[i] + x->rank) % x->rank : x->rank - 1 - i;
        order[i] = i;
    }
    qm_blob blob = qm_net_read_any(net, 0);
    for (int first = 0; first < x->rank;) {
        int middle = first, count = 1;
        while (middle + 1 < x->rank && order[middle] != wanted[first])
            middle++;
        while (middle + count < x->rank && order[middle + count] == wanted[first + count])
            count++;
        qm_shape tensor = {.rank = x->rank};
        for (int i = 0; i < x->rank; i++)
            tensor.dims[i] = x->dims[order[i]];
        blob = swap_runs(net, blob, &tensor, first, middle, middle + count);
        memmove(order + first + count, order + first, (size_t)(middle - first) * sizeof *order);
        memcpy(order + first, wanted + first, (size_t)count * sizeof *order);
        first += count;
    }
    return qm_net_yield(net, blob);
}

static qm_status shuffle_blocks(qm_net *net, const qm_translator *row)
{
    qm_shape planes;
    QM_TRY(qm_net_planes(net, &planes));
    const qm_blob input = qm_net_read(net, 0, planes);
    const qm_blob result =
        qm_net_add(net, row->type, &input, 1, qm_blob_shape(&net->call.out->shape));
    qm_net_set(net, result, " 0=%d 1=%d", (int)qm_attr_int(net->node, "blocksize", 1),
               qm_same(qm_attr_string(net->node, "mode", "DCR"), "DCR"));
    return qm_net_yield(net, result);
}

const qm_translator qm_ncnn_movers[] = {
    {.op = "Identity", same_elements},
    {.op = "Reshape", same_elements},
    {.op = "Flatten", same_elements},
    {.op = "Squeeze", same_elements},
    {.op = "Unsqueeze", same_elements},
    {.op = "Slice", slice},
    {.op = "Split", split},
    {.op = "Gather", gather},
    {.op = "Concat", concat},
    {.op = "Pad", pad},
    {.op = "Expand", repeat},
    {.op = "Tile", repeat},
    {.op = "Transpose", transpose},
    {.op = "DepthToSpace", shuffle_blocks, "PixelShuffle"},
    {.op = "SpaceToDepth", shuffle_blocks, "Reorg"},
    {0},
};
