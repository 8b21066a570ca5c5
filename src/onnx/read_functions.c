/* A model's own functions are inlined as it is read, so nothing else has to know of them. Each call
 * reads the body afresh, with the call's inputs and attributes. That happens after the main graph
 * is complete, when the body's values can be given names that nothing else has. */
#include "graph/attr.h"
#include "graph/edit.h"
#include "graph/sort.h"
#include "onnx/scope.h"

enum {
    MAX_DOMAINS = 1024,
    /* Every name in a body gets the prefix, and each level of calls adds to it. */
    LONGEST_PREFIX = 256
};

static const char *key_of(qm_arena *arena, const char *domain, const char *name,
                          const char *overload)
{
    return qm_arena_printf(arena, "%s:%s:%s", qm_is_default_domain(domain) ? "" : domain,
                           qm_text_or_empty(name), qm_text_or_empty(overload));
}

static qm_status add_function(qm_reader *reader, qm_bytes message)
{
    qm_arena *arena = &reader->module->arena;
    qm_status status;
    const QmPb__Function *fields = qm_wire_decode(
        &qm_pb__function__descriptor, message, 1U << QM_FUNCTION_NODE | 1U << QM_FUNCTION_DEFAULT,
        arena, &status, reader->err);
    if (!fields)
        return status;
    const char *key = key_of(arena, fields->domain, fields->name, fields->overload);
    if (key && qm_map_get(&reader->functions, key))
        return QM_FAIL(reader->err, QM_ERR_FORMAT, "function '%s' is defined twice",
                       qm_text_or_empty(fields->name));
    qm_function *f = qm_arena_copy(arena, &(qm_function){fields, .message = message}, 1, sizeof *f);
    return key && f && qm_map_put(&reader->functions, key, f) ? QM_OK : QM_NOMEM(reader->err);
}

qm_status qm_index_functions(qm_reader *reader, qm_bytes model)
{
    for (qm_bytes message; qm_wire_next(&model, QM_MODEL_FUNCTION, &message);)
        QM_TRY(add_function(reader, message));
    return QM_OK;
}

qm_status qm_find_function(const qm_reader *reader, const QmPb__Node *node, qm_function **out)
{
    qm_arena arena = {0};
    const char *key = key_of(&arena, node->domain, node->op_type, node->overload);
    const qm_status status = key ? QM_OK : QM_NOMEM(reader->err);
    *out = key ? qm_map_get(&reader->functions, key) : NULL;
    qm_arena_free(&arena);
    return status;
}

/* ONNX requires that an operator mean the same under both versions where both import a domain. */
static qm_status import_opset(qm_module *module, const QmPb__Opset *opset, qm_error *err)
{
    if (qm_is_default_domain(opset->domain))
        module->opset = module->opset ? module->opset : opset->version;
    else
        qm_module_import(module, (qm_opset){opset->domain, opset->version});
    if (module->other_opset_count > MAX_DOMAINS)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "functions import more than %d domains",
                       MAX_DOMAINS);
    return QM_OK;
}

static qm_status refuse_graphs(const qm_attr *attr, qm_error *err)
{
    for (; attr; attr = attr->next)
        if (attr->graph)
            return QM_FAIL(err, QM_ERR_UNSUPPORTED, "attribute '%s' passes a graph to a function",
                           attr->name);
    return QM_OK;
}

/* Gives the call the function's defaults for the attributes that it lacks. */
static qm_status complete_attributes(qm_scope *s, const qm_function *f, qm_node *call)
{
    const qm_attr *given = call->attrs;
    call->attrs = NULL;
    for (qm_bytes rest = f->message, part; qm_wire_next(&rest, QM_FUNCTION_DEFAULT, &part);)
        QM_TRY(qm_scope_read_attribute(s, call, part));
    QM_TRY(refuse_graphs(call->attrs, s->reader->err));
    QM_TRY(refuse_graphs(given, s->reader->err));
    for (; given; given = given->next)
        qm_attr_set(call, given);
    return QM_OK;
}

static qm_status read_body(qm_scope *s, const qm_function *f, qm_node *call)
{
    const QmPb__Function *fields = f->fields;
    qm_error *err = s->reader->err;
    if (call->input_count > fields->n_input || call->output_count > fields->n_output)
        return QM_FAIL(err, QM_ERR_FORMAT, "it has more inputs or outputs than its function");
    QM_TRY(complete_attributes(s, f, call));
    for (size_t i = 0; i < fields->n_input; i++) {
        qm_value *input = qm_node_input(call, i);
        if (!qm_map_put(&s->values, fields->input[i], input ? input : &s->call->left_out))
            return QM_NOMEM(err);
    }
    QM_TRY(qm_scope_read_nodes(s, f->message, QM_FUNCTION_NODE));
    /* Through an Identity, because a function may return an input, or one value twice. */
    for (size_t i = 0; i < call->output_count; i++) {
        qm_value *result;
        QM_TRY(qm_scope_resolve(s, fields->output[i], &result));
        if (call->outputs[i])
            qm_graph_add_node(s->graph, call, "Identity", QM_INPUTS(result), call->outputs[i]);
    }
    for (size_t i = 0; i < fields->n_opset_import; i++)
        QM_TRY(import_opset(s->reader->module, fields->opset_import[i], err));
    return qm_module_status(s->reader->module, err);
}

/* The end of the call's label, from the start of a character on. */
static const char *prefix_for(const qm_node *call, qm_arena *arena)
{
    const char *label = qm_node_label(call);
    label += strlen(label) - QM_MIN(strlen(label), LONGEST_PREFIX);
    while ((*label & 0xc0) == 0x80)
        label++;
    return qm_arena_printf(arena, "%s/", label);
}

static qm_status inline_calls(qm_reader *reader, qm_node *first, const qm_node *end);

static qm_status inline_call(qm_reader *reader, const qm_function *f, qm_node *call)
{
    qm_call_site site = {call, .prefix = prefix_for(call, &reader->module->arena)};
    if (!site.prefix)
        return QM_NOMEM(reader->err);
    const qm_node *previous = call->previous;
    qm_scope s = {reader, call->graph, call, .call = &site};
    const qm_status status = read_body(&s, f, call);
    qm_map_free(&s.values);
    QM_TRY(status);
    QM_TRY(inline_calls(reader, previous ? previous->next : call->graph->first, call));
    qm_node_remove(call);
    return QM_OK;
}

static qm_status visit(qm_reader *reader, qm_node *node)
{
    if (!node->unknown_fields)
        return QM_OK; /* one of our Identity nodes */
    qm_function *f;
    QM_TRY(qm_find_function(reader, node->unknown_fields, &f));
    if (f)
        return inline_call(reader, f, node);
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        if (attr->graph)
            QM_TRY(inline_calls(reader, attr->graph->first, NULL));
    return QM_OK;
}

static qm_status inline_calls(qm_reader *reader, qm_node *first, const qm_node *end)
{
    for (qm_node *node = first, *next; node != end; node = next) {
        next = node->next;
        QM_TRY(visit(reader, node));
    }
    return QM_OK;
}

qm_status qm_inline_functions(qm_reader *reader)
{
    if (reader->functions.count == 0)
        return QM_OK;
    /* Only the outermost node is named, since a deep path would crowd out the cause. */
    QM_EACH_NODE (node, reader->module->graph) {
        const char *label = qm_node_label(node); /* a call loses its outputs on the way */
        QM_TRY_AT(visit(reader, node), reader->err, "node '%s' (%s)", label, node->op);
    }
    for (qm_graph *graph = reader->module->graph; graph; graph = graph->next)
        QM_TRY(qm_graph_sort(graph, reader->err));
    return QM_OK;
}
