/* Activations, arithmetic, normalizations and reductions. All of them run in float. */
#include <float.h>
#include <math.h>

#include "export/ncnn/net.h"
#include "ops/lists.h"

#define REAL QM_NCNN_FLOAT

static double attribute(const qm_net *net, const char *name, float fallback)
{
    return qm_attr_float(net->node, name, fallback);
}

/* ncnn reads no infinity. */
static double bounded(double number)
{
    return fmin(fmax(number, -FLT_MAX), FLT_MAX);
}

/* ---- Functions of one tensor ---- */

static qm_blob apply(qm_net *net, const qm_translator *row)
{
    return qm_net_apply(net, row->type, qm_net_read_any(net, 0), row->settings);
}

static qm_status plain(qm_net *net, const qm_translator *row)
{
    return qm_net_yield(net, apply(net, row));
}

static qm_status tuned(qm_net *net, const qm_translator *row)
{
    const qm_blob result = apply(net, row);
    if (qm_same(row->op, "Elu"))
        qm_net_set(net, result, " 0=" REAL, attribute(net, "alpha", 1));
    else if (qm_same(row->op, "HardSigmoid"))
        qm_net_set(net, result, " 0=" REAL " 1=" REAL, attribute(net, "alpha", 0.2F),
                   attribute(net, "beta", 0.5F));
    else if (qm_same(row->op, "Selu"))
        qm_net_set(net, result, " 0=" REAL " 1=" REAL, attribute(net, "alpha", 1.67326319F),
                   attribute(net, "gamma", 1.05070102F));
    else
        qm_net_set(net, result, " 0=%d",
                   qm_same(qm_attr_string(net->node, "approximate", ""), "tanh"));
    return qm_net_yield(net, result);
}

/* Whether the layer with weights that makes the node's input can apply the node too. If so, its
 * blob is left to take the name of the node's output. An output of the model may need another blob.
 */
static bool fuses(qm_net *net)
{
    const qm_value *input = qm_node_input(net->node, 0);
    if (!input->producer || !input->producer->definition->weight_axis ||
        !qm_value_sole_reader(input) || net->node->outputs[0]->is_output)
        return false;
    qm_ncnn_layer *layer = qm_net_layer(net, net->blobs[input->id]);
    if (layer->filter_count > 0)
        layer->result = NULL;
    return layer->filter_count > 0;
}

static qm_status rectify(qm_net *net, const qm_translator *row)
{
    const double slope = qm_same(row->op, "Relu") ? 0 : attribute(net, "alpha", 0.01F);
    const bool fused = fuses(net);
    const qm_blob result = fused ? qm_net_read_any(net, 0) : apply(net, row);
    if (slope != 0)
        qm_net_set(net, result, fused ? " 9=2 -23310=1," REAL : " 0=" REAL, slope);
    else if (fused)
        qm_net_set(net, result, " 9=1");
    return qm_net_yield(net, result);
}

static qm_status clip(qm_net *net, const qm_translator *row)
{
    float low, high;
    if (!qm_clamp_bounds(net->node, &low, &high))
        return QM_NCNN_REFUSE(net, "its bounds are not constants in order");
    const bool fused = fuses(net);
    const qm_blob result = fused ? qm_net_read_any(net, 0) : apply(net, row);
    qm_net_set(net, result, fused ? " 9=3 -23310=2," REAL "," REAL : " 0=" REAL " 1=" REAL,
               bounded(low), bounded(high));
    return qm_net_yield(net, result);
}

/* ---- Arithmetic ---- */

/* BinaryOp's numbers. */
enum { ADD, SUB, MUL, DIV, MAX, MIN, POW, REVERSE_SUB, REVERSE_DIV, REVERSE_POW };

static int operation_of(const qm_node *node, bool reversed)
{
    static const char *const names[] = {"Add", "Sub", "Mul", "Div", "Max", "Min", "Pow"};
    static const int mirrors[] = {ADD, REVERSE_SUB, MUL, REVERSE_DIV, MAX, MIN, REVERSE_POW};
    for (int i = 0; i < (int)QM_COUNT(names); i++)
        if (qm_node_is(node, names[i]))
            return reversed ? mirrors[i] : i;
    return ADD;
}

static bool is_number(const qm_value *value)
{
    return qm_value_constant(value) && qm_tensor_count(&value->tensor) == 1;
}

static qm_status with_number(qm_net *net, size_t at)
{
    const double number = qm_tensor_double(net->call.in[at], 0);
    const qm_blob input = qm_net_read_any(net, 1 - at);
    /* Its power is NaN for every negative base. */
    if (qm_node_is(net->node, "Pow") && at == 1 && number == 2)
        return qm_net_yield(net, qm_net_apply(net, "UnaryOp", input, " 0=4"));
    const qm_blob result = qm_net_apply(net, "BinaryOp", input, NULL);
    qm_net_set(net, result, " 0=%d 1=1 2=" REAL, operation_of(net->node, at == 0), bounded(number));
    return qm_net_yield(net, result);
}

/* The operand's dimension on an axis of the result. */
static int64_t dim_under(const qm_shape *operand, const qm_shape *result, int axis)
{
    const int own = axis - (result->rank - operand->rank);
    return own < 0 ? 1 : operand->dims[own];
}

/* Whether every input has both axes, or lacks both, so that they can count as one. */
static bool move_together(const qm_net *net, int a, int b)
{
    const qm_shape *result = &net->call.out->shape;
    for (size_t i = 0; i < net->node->input_count; i++)
        if ((dim_under(&net->call.in[i]->shape, result, a) == 1) !=
            (dim_under(&net->call.in[i]->shape, result, b) == 1))
            return false;
    return true;
}

/* An operand's blob, with an axis for each of the result's. Beyond a blob's rank, axes are merged.
 */
static qm_shape broadcast_shape(const qm_net *net, const qm_shape *operand)
{
    const qm_shape *result = &net->call.out->shape;
    const int first = result->rank > 1 && result->dims[0] == 1;
    const bool merges = result->rank - first > QM_BLOB_RANK;
    qm_shape shape = {result->rank == 0, {1}};
    for (int axis = first, previous = -1; axis < result->rank; axis++) {
        if (merges && result->dims[axis] == 1 && previous >= 0)
            continue;
        if (!merges || previous < 0 || !move_together(net, previous, axis))
            shape.dims[shape.rank++] = 1;
        shape.dims[shape.rank - 1] *= dim_under(operand, result, axis);
        previous = axis;
    }
    return shape;
}

static qm_status arithmetic(qm_net *net, const qm_translator *row)
{
    (void)row;
    const qm_node *node = net->node;
    for (size_t i = 0; node->input_count == 2 && i < 2; i++)
        if (is_number(qm_node_input(node, i)))
            return with_number(net, i);
    const qm_shape whole = broadcast_shape(net, &net->call.out->shape);
    if (whole.rank > QM_BLOB_RANK)
        return QM_NCNN_REFUSE(net, "it broadcasts over more than four axes");
    qm_blob pair[2] = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (net->call.in[i]->dtype != QM_FLOAT32)
            return QM_NCNN_REFUSE(net, "input %zu is not float32", i);
        pair[i > 0] = qm_net_read(net, i, broadcast_shape(net, &net->call.in[i]->shape));
        if (i == 0)
            continue;
        qm_shape shape = whole;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = QM_MAX(pair[0].shape.dims[axis], pair[1].shape.dims[axis]);
        pair[0] = qm_net_add(net, "BinaryOp", pair, 2, shape);
        qm_net_set(net, pair[0], " 0=%d", operation_of(node, false));
    }
    return qm_net_yield(net, pair[0]);
}

/* ---- By channel ---- */

/* Stores the node's inputs in this order, each as `count` numbers. One that is left out is zeros.
 */
static qm_status store_inputs(qm_net *net, qm_blob result, const char *order, size_t count)
{
    for (const char *digit = order; *digit; digit++) {
        const qm_value *input = qm_node_input(net->node, (size_t)(*digit - '0'));
        const size_t held = input ? qm_tensor_count(&input->tensor) : 1;
        if (input && (!qm_value_constant(input) || (held != 1 && held != count)))
            return QM_NCNN_REFUSE(net, "input %c is not a constant of %zu numbers", *digit, count);
        float *numbers = qm_module_alloc(net->model->module, count, sizeof *numbers);
        for (size_t i = 0; numbers && i < count; i++)
            numbers[i] = (float)qm_of_channel(input, i);
        qm_net_store(net, result, numbers, count);
    }
    return qm_net_yield(net, result);
}

static qm_status apply_to_planes(qm_net *net, const char *type, qm_blob *result)
{
    qm_shape planes;
    QM_TRY(qm_net_planes(net, &planes));
    *result = qm_net_apply(net, type, qm_net_read(net, 0, planes), NULL);
    return QM_OK;
}

static qm_status parametric_relu(qm_net *net, const qm_translator *row)
{
    const qm_shape *x = &net->call.in[0]->shape, *slope = &net->call.in[1]->shape;
    const size_t count = qm_shape_count(slope);
    qm_blob result;
    QM_TRY(apply_to_planes(net, row->type, &result));
    if (dim_under(slope, x, 1) != (int64_t)count)
        return QM_NCNN_REFUSE(net, "its slopes do not follow the channels");
    qm_net_set(net, result, " 0=%zu", count);
    return store_inputs(net, result, "1", count);
}

/* The row's settings are the order of the node's inputs in the layer's data. */
static qm_status normalize_channels(qm_net *net, const qm_translator *row)
{
    qm_blob result;
    QM_TRY(apply_to_planes(net, row->type, &result));
    const int groups = (int)qm_attr_int(net->node, "num_groups", 0);
    const size_t channels = (size_t)result.shape.dims[0];
    if (groups)
        qm_net_set(net, result, " 0=%d 1=%zu 2=", groups, channels);
    else
        qm_net_set(net, result, " 0=%zu 1=", channels);
    qm_net_set(net, result, REAL, attribute(net, "epsilon", 1e-5F));
    return store_inputs(net, result, row->settings, channels);
}

static qm_status normalize_locally(qm_net *net, const qm_translator *row)
{
    const int size = (int)qm_attr_int(net->node, "size", 1);
    if (size % 2 == 0)
        return QM_NCNN_REFUSE(net, "its size is even");
    qm_blob result;
    QM_TRY(apply_to_planes(net, row->type, &result));
    qm_net_set(net, result, " 1=%d 2=" REAL " 3=" REAL " 4=" REAL, size,
               attribute(net, "alpha", 1e-4F), attribute(net, "beta", 0.75F),
               attribute(net, "bias", 1));
    return qm_net_yield(net, result);
}

/* ---- Along axes ---- */

static qm_status normalize_rows(qm_net *net, const qm_translator *row)
{
    const qm_shape *x = &net->call.in[0]->shape;
    int axis;
    QM_TRY(qm_call_axis(&net->call, -1, &axis));
    for (size_t i = 1; i < net->node->output_count; i++)
        if (net->node->outputs[i])
            return QM_NCNN_REFUSE(net, "it yields its statistics");
    const size_t length = qm_shape_span(x, axis, x->rank);
    const qm_shape rows = {2, {(int64_t)qm_shape_span(x, 0, axis), (int64_t)length}};
    const qm_blob result = qm_net_apply(net, row->type, qm_net_read(net, 0, rows), NULL);
    qm_net_set(net, result, " 0=%zu 1=" REAL, length, attribute(net, "epsilon", 1e-5F));
    return store_inputs(net, result, "12", length);
}

static qm_status softmax(qm_net *net, const qm_translator *row)
{
    int axis;
    QM_TRY(qm_call_axis(&net->call, -1, &axis));
    const qm_shape shape = qm_blob_around(&net->call.in[0]->shape, &axis);
    const qm_blob result = qm_net_apply(net, row->type, qm_net_read(net, 0, shape), NULL);
    qm_net_set(net, result, " 0=%d 1=1", axis);
    return qm_net_yield(net, result);
}

/* Axis by axis, which for each of these gives the same as all at once. */
static qm_status reduce(qm_net *net, const qm_translator *row)
{
    qm_axes axes;
    QM_TRY(qm_reduction_axes(&net->call, &axes));
    qm_shape tensor = net->call.in[0]->shape;
    qm_blob blob = qm_net_read_any(net, 0);
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.items[i];
        blob = qm_net_reshape(net, blob, qm_blob_around(&tensor, &axis));
        blob = qm_net_apply(net, "Reduction", blob, row->settings);
        qm_net_set(net, blob, " 1=0 -23303=1,%d 4=1 5=1", axis);
        blob.shape.dims[axis] = tensor.dims[axes.items[i]] = 1;
    }
    return qm_net_yield(net, blob);
}

const qm_translator qm_ncnn_functions[] = {
    {"Relu", rectify, "ReLU", NULL},
    {"LeakyRelu", rectify, "ReLU", NULL},
    {"Clip", clip, "Clip", NULL},
    {"Sigmoid", plain, "Sigmoid", NULL},
    {"Tanh", plain, "TanH", NULL},
    {"Mish", plain, "Mish", NULL},
    {"Softplus", plain, "Softplus", NULL},
    {"Erf", plain, "Erf", NULL},
    {"HardSwish", plain, "HardSwish", " 0=1.66666672e-01 1=5.0e-01"},
    {"HardSigmoid", tuned, "HardSigmoid", NULL},
    {"Elu", tuned, "ELU", NULL},
    {"Selu", tuned, "SELU", NULL},
    {"Gelu", tuned, "GELU", NULL},
    {"Abs", plain, "UnaryOp", " 0=0"},
    {"Neg", plain, "UnaryOp", " 0=1"},
    {"Floor", plain, "UnaryOp", " 0=2"},
    {"Ceil", plain, "UnaryOp", " 0=3"},
    {"Sqrt", plain, "UnaryOp", " 0=5"},
    {"Exp", plain, "UnaryOp", " 0=7"},
    {"Log", plain, "UnaryOp", " 0=8"},
    {"Sin", plain, "UnaryOp", " 0=9"},
    {"Cos", plain, "UnaryOp", " 0=10"},
    {"Reciprocal", plain, "UnaryOp", " 0=15"},
    {.op = "Add", arithmetic},
    {.op = "Sum", arithmetic},
    {.op = "Sub", arithmetic},
    {.op = "Mul", arithmetic},
    {.op = "Div", arithmetic},
    {.op = "Max", arithmetic},
    {.op = "Min", arithmetic},
    {.op = "Pow", arithmetic},
    {"PRelu", parametric_relu, "PReLU", NULL},
    {"BatchNormalization", normalize_channels, "BatchNorm", "1342"},
    {"InstanceNormalization", normalize_channels, "InstanceNorm", "12"},
    {"GroupNormalization", normalize_channels, "GroupNorm", "12"},
    {"LRN", normalize_locally, "LRN", NULL},
    {"LayerNormalization", normalize_rows, "LayerNorm", NULL},
    {"Softmax", softmax, "Softmax", NULL},
    {.op = "ReduceSum", reduce, .settings = " 0=0"},
    {.op = "ReduceMean", reduce, .settings = " 0=3"},
    {.op = "ReduceMax", reduce, .settings = " 0=4"},
    {.op = "ReduceMin", reduce, .settings = " 0=5"},
    {.op = "ReduceProd", reduce, .settings = " 0=6"},
    {.op = "ReduceL2", reduce, .settings = " 0=8"},
    {0},
};
