#include "quant/port_codes.h"

#include "graph/edit.h"
#include "ops/layer.h"
#include "quant/conversions.h"

bool qm_coding_of(const qm_node *conversion, const qm_value *codes, qm_coding *out)
{
    qm_affine affine;
    if (!qm_is_byte_code(codes->tensor.dtype) || !qm_tensor_affine(conversion, &affine))
        return false;
    *out = (qm_coding){codes->tensor.dtype, affine};
    return true;
}

bool qm_reads_elements(const qm_use *use)
{
    return use->node->definition->flow != QM_FLOW_MEASURES;
}

static bool converts_by(const qm_node *node, const char *op, const qm_value *codes, qm_coding c)
{
    qm_coding own;
    return qm_node_is(node, op) && qm_coding_of(node, codes, &own) && own.dtype == c.dtype &&
           own.affine.scale == c.affine.scale && own.affine.zero_point == c.affine.zero_point;
}

static qm_value *add_like(const qm_value *port, const char *suffix, qm_dtype dtype)
{
    qm_value *value = qm_graph_add_value(port->graph, port->name, suffix);
    if (value)
        value->tensor = (qm_tensor){dtype, port->tensor.shape, NULL};
    return value;
}

static qm_value *add_scale(const qm_value *port, qm_coding c)
{
    return qm_graph_add_scalar(port->graph, port->name, "_scale", QM_FLOAT32, c.affine.scale);
}

static qm_value *add_zero_point(const qm_value *port, qm_coding c)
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
static bool encodes_again(const qm_node *node, qm_coding outer)
{
    const qm_value *codes = node->outputs[0];
    if (!codes || codes->is_output || !converts_by(node, "QuantizeLinear", codes, outer))
        return false;
    QM_EACH_USE (use, codes)
        if (!converts_by(use->node, "DequantizeLinear", codes, outer))
            return false;
    return true;
}

void qm_code_input(qm_value *port, qm_coding outer)
{
    qm_node *first = port->graph->first;
    qm_value *decoded = add_like(port, "_float", QM_FLOAT32);
    qm_value *numbers = cast(port, first, decoded, port->tensor.dtype);
    if (!numbers)
        return;
    QM_EACH_USE (use, port)
        if (qm_reads_elements(use))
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
static qm_node *encoder_behind(const qm_node *node, qm_coding outer)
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

void qm_code_output(qm_value *port, qm_coding inner, qm_coding outer)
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
