/* Most nodes belong to one part. The others, such as the decoders of weights and the arithmetic of
 * shapes, are repeated in each part that reads them, so only the model's own tensors cross over. */
#include "export/parts.h"

#include <stdlib.h>

#include "export/glue.h"
#include "export/shapes.h"
#include "graph/edit.h"
#include "onnx/onnx.h"
#include "target/target.h"

typedef struct {
    const qm_placement *owner;
    bool repeated, fixed; /* `fixed` nodes depend on constants alone */
    bool scheduled;
    size_t part;
} node_plan;

typedef struct {
    qm_module *module;
    qm_part_list *parts;
    node_plan *nodes; /* by id, as the next two */
    qm_shape *shapes;
    bool *crosses;
} cutter;

static const qm_placement *own_placement(const qm_node *node)
{
    const char *platform = node->placement.platform;
    return platform && qm_platform_named(platform) != QM_ON_SHAPE_OR_INDEX &&
                   !qm_serves_readers(node) && !qm_node_is(node, "DequantizeLinear")
               ? &node->placement
               : NULL;
}

/* NULL for an operand that is left out, an input and a constant. */
static node_plan *source_of(const cutter *c, const qm_node *node, size_t operand)
{
    const qm_value *value = node->operands[operand].value;
    return value && value->producer ? &c->nodes[value->producer->id] : NULL;
}

static bool is_fixed(const cutter *c, const qm_node *node)
{
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *value = node->operands[i].value;
        if (value && !qm_value_constant(value) &&
            !(value->producer && c->nodes[value->producer->id].fixed))
            return false;
    }
    return node->operand_count > 0;
}

static bool is_repeated(const cutter *c, const qm_node *node)
{
    bool makes_floats = false;
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->is_output)
            return false;
        makes_floats |= node->outputs[i] && node->outputs[i]->tensor.dtype == QM_FLOAT32;
    }
    return c->nodes[node->id].fixed || qm_serves_readers(node) ||
           (!makes_floats && !own_placement(node));
}

static bool is_on_target(const qm_placement *placement)
{
    return qm_platform_named(placement->platform) == QM_ON_TARGET;
}

/* The first that is a target, or else any. */
static const qm_placement *owner_of_operands(const cutter *c, const qm_node *node)
{
    const qm_placement *owner = NULL;
    for (size_t i = 0; i < node->operand_count && !(owner && is_on_target(owner)); i++)
        if (source_of(c, node, i) && source_of(c, node, i)->owner)
            owner = source_of(c, node, i)->owner;
    return owner;
}

/* A node without a platform goes with what it reads, or else with what reads it. */
static void find_owners(cutter *c, const qm_placement *fallback)
{
    QM_EACH_NODE (node, c->module->graph) {
        node_plan *plan = &c->nodes[node->id];
        plan->fixed = is_fixed(c, node);
        plan->repeated = is_repeated(c, node);
        plan->owner = plan->fixed ? NULL : own_placement(node);
        if (!plan->owner)
            plan->owner = owner_of_operands(c, node);
    }
    QM_EACH_NODE_REVERSED (node, c->module->graph) {
        node_plan *plan = &c->nodes[node->id];
        if (!plan->owner)
            plan->owner = fallback;
        for (size_t i = 0; i < node->operand_count; i++) {
            node_plan *source = source_of(c, node, i);
            if (source && !source->owner)
                source->owner = plan->owner;
        }
    }
}

static bool is_ready(const cutter *c, const qm_node *node)
{
    for (size_t i = 0; i < node->operand_count; i++)
        if (source_of(c, node, i) && !source_of(c, node, i)->scheduled)
            return false;
    return true;
}

/* The next part has the platform of the first node that is left, and all of that platform's nodes
 * that can run by then. NULL if none is left. */
static const qm_placement *schedule_part(cutter *c)
{
    const qm_placement *owner = NULL;
    QM_EACH_NODE (node, c->module->graph) {
        node_plan *plan = &c->nodes[node->id];
        if (plan->scheduled || !is_ready(c, node))
            continue;
        if (!owner && !plan->repeated)
            owner = plan->owner;
        plan->scheduled = plan->repeated || qm_same(owner->platform, plan->owner->platform);
        plan->part = c->parts->count;
    }
    return owner;
}

static bool is_foreign(const cutter *c, const qm_node *node, size_t part)
{
    return !c->nodes[node->id].repeated && c->nodes[node->id].part != part;
}

static void declare_port(const cutter *c, qm_value *value)
{
    value->tensor.shape = c->shapes[value->id];
    qm_onnx_declare(value);
}

/* An output that no node makes goes to the last part. */
static void choose_outputs(const cutter *c, qm_graph *graph, size_t part)
{
    size_t kept = 0;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        qm_value *value = graph->outputs.items[i];
        value->is_output =
            value->producer ? !is_foreign(c, value->producer, part) : part + 1 == c->parts->count;
        if (value->is_output)
            graph->outputs.items[kept++] = value;
    }
    graph->outputs.count = kept;
    for (qm_value *value = graph->values; value; value = value->next) {
        if (!c->crosses[value->id] || value->is_output || is_foreign(c, value->producer, part))
            continue;
        declare_port(c, value);
        qm_graph_add_output(graph, value);
    }
}

/* Two targets of one format share a conversion. The later part then rounds the tensor again, which
 * changes no number, but tells its toolchain the scale. False if this part needs no such thing. */
static bool convert_again(qm_node *decoder, const qm_placement *placement)
{
    qm_node *encoder = qm_encoder_before(decoder);
    if (!encoder || !is_on_target(placement))
        return false;
    qm_value *tensor = decoder->outputs[0];
    qm_value *decoded = qm_graph_add_value(tensor->graph, tensor->name, "_dequantized");
    QM_EACH_USE (use, tensor)
        if (decoded && own_placement(use->node))
            qm_node_set_input(use->node, qm_use_index(use), decoded);
    qm_node *clip = qm_node_input(encoder, 0)->producer;
    qm_node *const chain[] = {qm_is_narrowing(clip) ? clip : encoder, encoder, decoder};
    qm_node_set_output(decoder, 0, decoded);
    qm_node_set_input(chain[0], 0, tensor);
    for (size_t i = 0; i < QM_COUNT(chain); i++)
        if (chain[i]->placement.platform)
            chain[i]->placement = *placement;
    return true;
}

static void choose_inputs(const cutter *c, qm_graph *graph)
{
    size_t kept = 0;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (qm_value_use_count(graph->inputs.items[i]) > 0)
            graph->inputs.items[kept++] = graph->inputs.items[i];
    graph->inputs.count = kept;
    for (qm_value *value = graph->values; value; value = value->next) {
        if (value->kind != QM_VALUE_RESULT || value->producer)
            continue;
        c->crosses[value->id] = true;
        declare_port(c, value);
        qm_graph_add_input(graph, value);
    }
}

static qm_status extract(const cutter *c, size_t index, qm_error *err)
{
    qm_export_part *part = &c->parts->items[index];
    QM_TRY(qm_module_clone(c->module, &part->module, err));
    qm_graph *graph = part->module->graph;
    choose_outputs(c, graph, index);
    QM_EACH_NODE (node, graph)
        if (is_foreign(c, node, index) && !convert_again(node, &part->placement))
            qm_node_remove(node);
    qm_graph_sweep(graph);
    choose_inputs(c, graph);
    return qm_module_status(part->module, err);
}

static qm_status cut(qm_module *module, const qm_placement *first, qm_part_list *parts,
                     qm_error *err)
{
    QM_TRY(qm_ops_bind(module, err));
    const qm_graph *graph = module->graph;
    cutter c = {module, parts, qm_module_alloc(module, graph->node_ids, sizeof *c.nodes),
                qm_module_alloc(module, graph->value_ids, sizeof *c.shapes),
                qm_module_alloc(module, graph->value_ids, sizeof *c.crosses)};
    QM_TRY(qm_module_status(module, err));
    QM_TRY(qm_common_shapes(module, c.shapes, err));
    find_owners(&c, first);
    for (const qm_placement *owner; (owner = schedule_part(&c));)
        if (!QM_PUSH(*parts, (qm_export_part){.placement = *owner}))
            return QM_NOMEM(err);
    /* From the last, since a part's outputs are what later ones read. */
    for (size_t i = parts->count; i-- > 0;)
        QM_TRY(extract(&c, i, err));
    return QM_OK;
}

qm_status qm_cut_into_parts(qm_module *module, qm_part_list *parts, qm_error *err)
{
    const qm_placement *first = NULL;
    QM_EACH_NODE (node, module->graph) {
        const qm_placement *placement = own_placement(node);
        if (first && placement && !qm_same(first->platform, placement->platform))
            return cut(module, first, parts, err);
        if (!first)
            first = placement;
    }
    if (!QM_PUSH(*parts, (qm_export_part){.placement = first ? *first : (qm_placement){0}}))
        return QM_NOMEM(err);
    return qm_module_clone(module, &parts->items[0].module, err);
}

void qm_parts_free(qm_part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        qm_module_release(parts->items[i].module);
    free(parts->items);
}
