/* A port takes the map of the codes next to it, so that no result changes. One that has no such
 * codes gets a map from its extremes on the calibration data. Inside, the model keeps the target's
 * types: a port of the other type is converted at the very edge, which is exact. */
#include "quant/io.h"

#include <math.h>

#include "data/feedback.h"
#include "engine/engine.h"
#include "graph/edit.h"
#include "ops/layer.h"
#include "quant/conversions.h"
#include "quant/guards.h"

typedef struct {
    qm_dtype dtype;
    qm_affine affine;
} coding;

typedef struct edge {
    qm_value *value; /* NULL if the port stays as it is */
    coding inner;    /* without a type, until it is found or measured */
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

static bool coding_of(const qm_node *conversion, const qm_value *codes, coding *out)
{
    qm_affine affine;
    if (!qm_is_byte_code(codes->tensor.dtype) || !qm_tensor_affine(conversion, &affine))
        return false;
    *out = (coding){codes->tensor.dtype, affine};
    return true;
}

static bool reads_elements(const qm_use *use)
{
    return use->node->definition->flow != QM_FLOW_MEASURES;
}

/* NULL unless exactly one use reads the elements. */
static const qm_use *sole_reading(const qm_value *value)
{
    const qm_use *found = NULL;
    QM_EACH_USE (use, value) {
        if (reads_elements(use) && found)
            return NULL;
        if (reads_elements(use))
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

static void find_codes_after(const qm_value *value, coding *out)
{
    for (const qm_use *use; !value->is_output && (use = sole_reading(value));) {
        const qm_node *node = use->node;
        if (qm_use_index(use) != 0)
            return;
        if (qm_node_is(node, "QuantizeLinear"))
            (void)coding_of(node, node->outputs[0], out);
        if (!passes_on(node) && !qm_node_is(node, "Clip"))
            return;
        value = node->outputs[0];
    }
}

static void find_codes_before(const qm_value *value, coding *out)
{
    while (value->producer && passes_on(value->producer))
        value = qm_node_input(value->producer, 0);
    if (qm_node_is(value->producer, "DequantizeLinear"))
        (void)coding_of(value->producer, qm_node_input(value->producer, 0), out);
}

/* Codes would spoil a setting, such as Resize's scales, and serve nothing in an unread input. */
static bool is_read_as_data(const qm_value *input)
{
    bool read = false;
    QM_EACH_USE (use, input) {
        if (!qm_op_is_data_input(use->node->definition, qm_use_index(use)) && reads_elements(use))
            return false;
        read |= reads_elements(use);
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

static qm_status observe_samples(boundary *b, const qm_calibration *calibration, qm_engine *engine,
                                 qm_feedback *feedback, qm_error *err)
{
    const size_t total = qm_data_sample_count(calibration->data);
    qm_data_rewind(calibration->data);
    for (size_t done = 0; done < total; done++) {
        qm_sample sample;
        const qm_tensor *outputs;
        QM_TRY(qm_progress_report(calibration->progress, "measuring", done, total, err));
        QM_TRY(qm_data_next(calibration->data, &sample, err));
        const qm_tensor *inputs = qm_feedback_inputs(feedback, &sample);
        QM_TRY_AT(qm_engine_run(engine, inputs, &outputs, err), err, "%s on %s",
                  b->graph->module->path, sample.place);
        observe(b->inputs, inputs, b->graph->inputs.count);
        observe(b->outputs, outputs, b->graph->outputs.count);
        QM_TRY(qm_feedback_keep(feedback, outputs, err));
    }
    return QM_OK;
}

static qm_status observe_model(boundary *b, const qm_calibration *calibration, qm_error *err)
{
    const qm_engine_config config = {.isa = qm_isa_best(), .threads = calibration->threads};
    qm_feedback feedback = {.data = calibration->data};
    qm_module *prepared;
    qm_engine *engine;
    QM_TRY(qm_engine_prepare(b->graph->module, &prepared, err));
    qm_status status = qm_engine_create(prepared, &config, &engine, err);
    if (status == QM_OK)
        status = observe_samples(b, calibration, engine, &feedback, err);
    qm_feedback_free(&feedback);
    qm_engine_free(engine);
    qm_module_release(prepared);
    return status;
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
    QM_TRY(observe_model(b, calibration, err));
    for (edge *e = b->inputs; e < b->inputs + b->count; e++)
        if (e->measured)
            e->inner =
                (coding){format->dtype, qm_affine_for_range(format, e->seen.min, e->seen.max)};
    return QM_OK;
}

/* ---- Editing ---- */

static coding retyped(coding c, qm_dtype dtype)
{
    c.affine.zero_point += qm_format_of(dtype).min - qm_format_of(c.dtype).min;
    return (coding){dtype, c.affine};
}

static bool converts_by(const qm_node *node, const char *op, const qm_value *codes, coding c)
{
    coding own;
    return qm_node_is(node, op) && coding_of(node, codes, &own) && own.dtype == c.dtype &&
           own.affine.scale == c.affine.scale && own.affine.zero_point == c.affine.zero_point;
}

static qm_value *add_like(const qm_value *port, const char *suffix, qm_dtype dtype)
{
    qm_value *value = qm_graph_add_value(port->graph, port->name, suffix);
    if (value)
        value->tensor = (qm_tensor){dtype, port->tensor.shape, NULL};
    return value;
}

static qm_value *add_scale(const qm_value *port, coding c)
{
    return qm_graph_add_scalar(port->graph, port->name, "_scale", QM_FLOAT32, c.affine.scale);
}

static qm_value *add_zero_point(const qm_value *port, coding c)
{
    return qm_graph_add_scalar(port->graph, port->name, "_zero_point", c.dtype,
                               c.affine.zero_point);
}

static qm_value *cast(const qm_value *port, qm_node *before, qm_value *from, qm_dtype dtype)
{
    if (!from || from->tensor.dtype == dtype)
        return from;
    qm_value *to = add_like(port, "_cast", dtype);
    qm_attr_set_int(qm_graph_add_node(port->graph, before, "Cast", QM_INPUTS(from), to), "to",
                    dtype);
    return to;
}

/* Whether the node would only give back the port's codes, for decoders alone. */
static bool encodes_again(const qm_node *node, coding outer)
{
    const qm_value *codes = node->outputs[0];
    if (!codes || codes->is_output || !converts_by(node, "QuantizeLinear", codes, outer))
        return false;
    QM_EACH_USE (use, codes)
        if (!converts_by(use->node, "DequantizeLinear", codes, outer))
            return false;
    return true;
}

static void code_input(qm_value *port, coding outer)
{
    qm_node *first = port->graph->first;
    qm_value *decoded = add_like(port, "_float", QM_FLOAT32);
    qm_value *numbers = cast(port, first, decoded, port->tensor.dtype);
    if (!numbers)
        return;
    QM_EACH_USE (use, port)
        if (reads_elements(use))
            qm_node_set_input(use->node, qm_use_index(use), numbers);
    QM_EACH_USE (use, numbers)
        if (encodes_again(use->node, outer))
            qm_value_replace_uses(use->node->outputs[0], port);
    qm_graph_add_node(port->graph, port->graph->first, "DequantizeLinear",
                      QM_INPUTS(port, add_scale(port, outer), add_zero_point(port, outer)),
                      decoded);
    port->tensor.dtype = outer.dtype;
}

/* The QuantizeLinear whose codes the node decodes, if they are just those of the port. */
static qm_node *encoder_behind(const qm_node *node, coding outer)
{
    const qm_value *codes = qm_node_input(node, 0);
    return codes && !codes->is_output && converts_by(node, "DequantizeLinear", codes, outer) &&
                   converts_by(codes->producer, "QuantizeLinear", codes, outer)
               ? codes->producer
               : NULL;
}

/* Gives the port's producer and readers a float value of their own. */
static qm_value *detach(qm_value *port)
{
    qm_value *numbers = add_like(port, "_float", port->tensor.dtype);
    qm_node *producer = port->producer;
    producer->name = qm_node_label(producer);
    for (size_t i = 0; numbers && i < producer->output_count; i++)
        if (producer->outputs[i] == port)
            qm_node_set_output(producer, i, numbers);
    qm_value_replace_uses(port, numbers);
    return numbers;
}

static void code_output(qm_value *port, coding inner, coding outer)
{
    qm_node *producer = port->producer, *before = producer->next;
    qm_node *encoder = encoder_behind(producer, outer);
    qm_value *numbers = cast(port, before, detach(port), QM_FLOAT32);
    port->tensor.dtype = outer.dtype;
    if (encoder) {
        qm_value_replace_uses(encoder->outputs[0], port);
        qm_node_set_output(encoder, 0, port);
        return;
    }
    /* Runtimes have no integer kernel that takes codes of one type and gives the other. */
    if (inner.dtype != outer.dtype && !qm_node_is(producer, "DequantizeLinear")) {
        qm_value *rounded = add_like(port, "_rounded", QM_FLOAT32);
        qm_add_pair(before, port->name, numbers, rounded, add_scale(port, inner),
                    add_zero_point(port, inner));
        numbers = rounded;
    }
    qm_graph_add_node(port->graph, before, "QuantizeLinear",
                      QM_INPUTS(numbers, add_scale(port, outer), add_zero_point(port, outer)),
                      port);
}

static qm_status code_inputs(boundary *b, qm_dtype dtype, bool measured, qm_error *err)
{
    for (const edge *e = b->inputs; e < b->outputs; e++) {
        if (!e->value || e->measured != measured)
            continue;
        code_input(e->value, retyped(e->inner, dtype));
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
        const coding inner = (e->state ? e->state : e)->inner;
        if (e->value && e->value->tensor.dtype != dtype) /* an output may be listed twice */
            code_output(e->value, inner, retyped(inner, dtype));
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
