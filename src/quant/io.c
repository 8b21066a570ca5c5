/* A port takes the map of the codes next to it, so that no result changes. One that has no such
 * codes gets a map from its extremes on the calibration data. Inside, the model keeps the target's
 * types: a port of the other type is converted at the very edge, which is exact. */
#include "quant/io.h"

#include <math.h>

#include "graph/edit.h"
#include "ops/layer.h"
#include "quant/guards.h"
#include "quant/port_codes.h"

typedef struct edge {
    qm_value *value; /* NULL if the port stays as it is */
    qm_coding inner; /* without a type, until it is found or measured */
    bool measured;
    qm_bounds seen;
    struct edge *state; /* of an output: the input that it is fed back to, whose map it takes */
} edge;

typedef struct {
    qm_graph *graph;
    edge *inputs, *outputs; /* one array */
    size_t count;
} boundary;

/* ---- The codes next to a port ---- */

/* NULL unless exactly one use reads the elements. */
static const qm_use *sole_reading(const qm_value *value)
{
    const qm_use *found = NULL;
    QM_EACH_USE (use, value) {
        if (qm_reads_elements(use) && found)
            return NULL;
        if (qm_reads_elements(use))
            found = use;
    }
    return found;
}

/* Whether the one result holds numbers of input 0 and no others. */
static bool passes_on(const qm_node *node)
{
    if (node->output_count != 1 || !qm_dtype_is_float(node->outputs[0]->tensor.dtype))
        return false;
    for (size_t i = 1; i < node->input_count; i++)
        if (qm_node_input(node, i) && qm_dtype_is_float(qm_node_input(node, i)->tensor.dtype))
            return false;
    return qm_moves_elements(node) || qm_node_is(node, "Cast") || qm_node_is(node, "Sum");
}

static void find_codes_after(const qm_value *value, qm_coding *out)
{
    for (const qm_use *use; !value->is_output && (use = sole_reading(value));) {
        const qm_node *node = use->node;
        if (qm_use_index(use) != 0)
            return;
        if (qm_node_is(node, "QuantizeLinear"))
            (void)qm_coding_of(node, node->outputs[0], out);
        if (!passes_on(node) && !qm_node_is(node, "Clip"))
            return;
        value = node->outputs[0];
    }
}

static void find_codes_before(const qm_value *value, qm_coding *out)
{
    while (value->producer && passes_on(value->producer))
        value = qm_node_input(value->producer, 0);
    if (qm_node_is(value->producer, "DequantizeLinear"))
        (void)qm_coding_of(value->producer, qm_node_input(value->producer, 0), out);
}

/* Codes would spoil a setting, such as Resize's scales, and serve nothing in an unread input. */
static bool is_read_as_data(const qm_value *input)
{
    bool read = false;
    QM_EACH_USE (use, input) {
        if (!qm_op_is_data_input(use->node->definition, qm_use_index(use)) &&
            qm_reads_elements(use))
            return false;
        read |= qm_reads_elements(use);
    }
    return read;
}

static void find_edges(boundary *b)
{
    for (size_t i = 0; i < b->graph->inputs.count; i++) {
        qm_value *input = b->graph->inputs.items[i];
        if (qm_dtype_is_float(input->tensor.dtype) && is_read_as_data(input))
            find_codes_after(b->inputs[i].value = input, &b->inputs[i].inner);
    }
    for (size_t i = 0; i < b->graph->outputs.count; i++) {
        qm_value *output = b->graph->outputs.items[i];
        if (qm_dtype_is_float(output->tensor.dtype) && output->producer)
            find_codes_before(b->outputs[i].value = output, &b->outputs[i].inner);
    }
}

static void pair_states(boundary *b, const qm_signature *signature)
{
    for (size_t i = 0; i < signature->state_count; i++) {
        edge *input = &b->inputs[signature->states[i].input],
             *output = &b->outputs[signature->states[i].output];
        if (input->value && output->value)
            output->state = input;
        else
            input->value = output->value = NULL;
    }
}

/* ---- Ports without codes next to them ---- */

static void observe(edge *edges, const qm_tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        edge *e = edges[i].state ? edges[i].state : &edges[i];
        for (size_t k = 0, end = e->measured ? qm_tensor_count(&tensors[i]) : 0; k < end; k++) {
            const float x = (float)qm_tensor_double(&tensors[i], k);
            if (isfinite(x))
                e->seen = (qm_bounds){fminf(e->seen.min, x), fmaxf(e->seen.max, x)};
        }
    }
}

static qm_status see_inputs(void *user, const qm_tensor *inputs, bool *enough, qm_error *err)
{
    (void)enough, (void)err;
    const boundary *b = user;
    observe(b->inputs, inputs, b->graph->inputs.count);
    return QM_OK;
}

static qm_status see_outputs(void *user, const qm_tensor *outputs, bool *enough, qm_error *err)
{
    (void)enough, (void)err;
    const boundary *b = user;
    observe(b->outputs, outputs, b->graph->outputs.count);
    return QM_OK;
}

/* The target's format for activations, so that a layer can give its results in it. */
static qm_format activation_format(const qm_sites *sites, qm_dtype otherwise)
{
    for (size_t id = 0; id < sites->value_count; id++)
        if (sites->by_value[id] && qm_is_byte_code(sites->by_value[id]->format.dtype))
            return sites->by_value[id]->format;
    return qm_format_of(otherwise);
}

static qm_status measure_the_rest(boundary *b, const qm_format *format,
                                  const qm_calibration *calibration, qm_error *err)
{
    const edge *open = NULL;
    for (edge *e = b->inputs; e < b->inputs + b->count; e++)
        if ((e->measured = e->value && !e->inner.dtype && !e->state))
            open = e;
    if (!open)
        return QM_OK;
    if (!calibration->data)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%s: the %s '%s' needs samples to find its scale",
                       b->graph->module->path, open < b->outputs ? "input" : "output",
                       open->value->name);
    const qm_pass pass = {
        calibration, "measuring", SIZE_MAX, .see_inputs = see_inputs, .see_outputs = see_outputs,
        .user = b};
    QM_TRY(qm_run_pass(&pass, b->graph->module, err));
    for (edge *e = b->inputs; e < b->inputs + b->count; e++)
        if (e->measured)
            e->inner =
                (qm_coding){format->dtype, qm_affine_for_range(format, e->seen.min, e->seen.max)};
    return QM_OK;
}

/* ---- Editing ---- */

static qm_coding retyped(qm_coding c, qm_dtype dtype)
{
    c.affine.zero_point += qm_format_of(dtype).min - qm_format_of(c.dtype).min;
    return (qm_coding){dtype, c.affine};
}

static qm_status code_inputs(boundary *b, qm_dtype dtype, bool measured, qm_error *err)
{
    for (const edge *e = b->inputs; e < b->outputs; e++) {
        if (!e->value || e->measured != measured)
            continue;
        qm_code_input(e->value, retyped(e->inner, dtype));
        QM_TRY(qm_module_status(b->graph->module, err));
    }
    return qm_ops_bind(b->graph->module, err);
}

static qm_status code_ports(boundary *b, qm_dtype dtype, qm_error *err)
{
    qm_module *module = b->graph->module;
    /* Only these can bring codes to a float layer. The other conversions need no guard. */
    QM_TRY(code_inputs(b, dtype, true, err));
    qm_guard_floats(b->graph);
    QM_TRY(qm_module_status(module, err));
    QM_TRY(qm_ops_bind(module, err));
    QM_TRY(code_inputs(b, dtype, false, err));
    for (const edge *e = b->outputs; e < b->inputs + b->count; e++) {
        const qm_coding inner = (e->state ? e->state : e)->inner;
        if (e->value && e->value->tensor.dtype != dtype) /* an output may be listed twice */
            qm_code_output(e->value, inner, retyped(inner, dtype));
        QM_TRY(qm_module_status(module, err));
    }
    qm_graph_sweep(b->graph);
    return qm_ops_bind(module, err);
}

qm_status qm_quantize_io(qm_module *module, qm_dtype dtype, const qm_sites *sites,
                         const qm_calibration *calibration, qm_error *err)
{
    if (!qm_is_byte_code(dtype))
        return QM_OK;
    qm_graph *graph = module->graph;
    boundary b = {graph, .count = graph->inputs.count + graph->outputs.count};
    if (!(b.inputs = qm_module_alloc(module, b.count, sizeof *b.inputs)))
        return QM_NOMEM(err);
    b.outputs = b.inputs + graph->inputs.count;
    QM_TRY(qm_ops_bind(module, err));
    find_edges(&b);
    pair_states(&b, calibration->signature);
    const qm_format format = activation_format(sites, dtype);
    QM_TRY(measure_the_rest(&b, &format, calibration, err));
    return code_ports(&b, dtype, err);
}
