/* A model's own functions are inlined as it is read, so nothing else has to know of them. Each call
 * reads the body afresh, with the call's inputs and attributes. That happens after the main graph
 * is complete, when the body's values can be given names that nothing else has. */
#include "graph/attr.h"
#include "graph/edit.h"
#include "graph/sort.h"
#include "onnx/scope.h"

/* Calls multiply as they nest, so a small file could otherwise fill the memory. */
enum { MAX_INLINED_NODES = 1 << 19 };

typedef struct {
    const QmPb__Function *fields;
    qm_bytes message;
    bool active; /* a call of it is being inlined */
} function;

typedef struct {
    qm_reader *reader;
    qm_arena arena;
    qm_map functions;
    size_t inlined_nodes;
} library;

static const char *key_of(library *l, const char *domain, const char *name, const char *overload)
{
    return qm_arena_printf(&l->arena, "%s:%s:%s", qm_is_default_domain(domain) ? "" : domain,
                           qm_text_or_empty(name), qm_text_or_empty(overload));
}

static qm_status add_function(library *l, qm_bytes message)
{
    qm_error *err = l->reader->err;
    qm_status status;
    const QmPb__Function *fields = qm_wire_decode(
        &qm_pb__function__descriptor, message, 1U << QM_FUNCTION_NODE | 1U << QM_FUNCTION_DEFAULT,
        &l->reader->module->arena, &status, err);
    if (!fields)
        return status;
    const char *key = key_of(l, fields->domain, fields->name, fields->overload);
    if (key && qm_map_get(&l->functions, key))
        return QM_FAIL(err, QM_ERR_FORMAT, "function '%s' is defined twice",
                       qm_text_or_empty(fields->name));
    function *f = qm_arena_copy(&l->arena, &(function){fields, message, false}, 1, sizeof *f);
    return key && f && qm_map_put(&l->functions, key, f) ? QM_OK : QM_NOMEM(err);
}

/* ONNX requires that an operator mean the same under both versions where both import a domain. */
static void import_opset(qm_module *module, const QmPb__Opset *opset)
{
    if (qm_is_default_domain(opset->domain))
        module->opset = module->opset ? module->opset : opset->version;
    else
        qm_module_import(module, (qm_opset){opset->domain, opset->version});
}

/* Gives the call the function's defaults for the attributes that it lacks. */
static qm_status complete_attributes(qm_scope *s, const function *f, qm_node *call)
{
    const qm_attr *given = call->attrs;
    call->attrs = NULL;
    for (qm_bytes rest = f->message, part; qm_wire_next(&rest, QM_FUNCTION_DEFAULT, &part);)
        QM_TRY(qm_scope_read_attribute(s, call, part));
    for (; given; given = given->next)
        qm_attr_set(call, given);
    for (const qm_attr *attr = call->attrs; attr; attr = attr->next)
        if (attr->graph)
            return QM_FAIL(s->reader->err, QM_ERR_UNSUPPORTED,
                           "attribute '%s' passes a graph to a function", attr->name);
    return QM_OK;
}

static qm_status read_body(qm_scope *s, const function *f, qm_node *call)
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
        import_opset(s->reader->module, fields->opset_import[i]);
    return qm_module_status(s->reader->module, err);
}

static qm_status inline_calls(library *l, qm_node *first, const qm_node *end, int depth);

static qm_status inline_call(library *l, function *f, qm_node *call, int depth)
{
    qm_error *err = l->reader->err;
    if (f->active)
        return QM_FAIL(err, QM_ERR_FORMAT, "the function calls itself");
    qm_call_site site = {call, .prefix = qm_arena_printf(&l->arena, "%s/", qm_node_label(call))};
    if (!site.prefix)
        return QM_NOMEM(err);
    const qm_node *previous = call->previous;
    qm_scope s = {l->reader, call->graph, call, .depth = depth, .call = &site};
    const qm_status status = read_body(&s, f, call);
    qm_map_free(&s.values);
    QM_TRY(status);

    f->active = true;
    QM_TRY(inline_calls(l, previous ? previous->next : call->graph->first, call, depth + 1));
    f->active = false;
    qm_node_remove(call);
    return QM_OK;
}

static qm_status visit(library *l, qm_node *node, int depth)
{
    qm_error *err = l->reader->err;
    if (depth > QM_MAX_NESTING)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "functions and subgraphs nest more than %d deep",
                       QM_MAX_NESTING);
    if (depth > 0 && ++l->inlined_nodes > MAX_INLINED_NODES)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "functions expand to more than %d nodes",
                       MAX_INLINED_NODES);
    const QmPb__Node *fields = node->unknown_fields;
    if (!fields)
        return QM_OK; /* one of our Identity nodes */
    const char *key = key_of(l, fields->domain, fields->op_type, fields->overload);
    if (!key)
        return QM_NOMEM(err);
    function *f = qm_map_get(&l->functions, key);
    if (f)
        return inline_call(l, f, node, depth);
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        if (attr->graph)
            QM_TRY(inline_calls(l, attr->graph->first, NULL, depth + 1));
    return QM_OK;
}

static qm_status inline_calls(library *l, qm_node *first, const qm_node *end, int depth)
{
    for (qm_node *node = first, *next; node != end; node = next) {
        next = node->next;
        /* Only the outermost node is named, since a deep path would crowd out the cause. */
        if (depth > 0) {
            QM_TRY(visit(l, node, depth));
            continue;
        }
        const char *label = qm_node_label(node); /* a call loses its outputs on the way */
        QM_TRY_AT(visit(l, node, depth), l->reader->err, "node '%s' (%s)", label, node->op);
    }
    return QM_OK;
}

static qm_status inline_all(library *l, qm_bytes model)
{
    qm_graph *graph = l->reader->module->graph;
    for (qm_bytes message; qm_wire_next(&model, QM_MODEL_FUNCTION, &message);)
        QM_TRY(add_function(l, message));
    if (l->functions.count == 0)
        return QM_OK;
    QM_TRY(inline_calls(l, graph->first, NULL, 0));
    for (; graph; graph = graph->next)
        QM_TRY(qm_graph_sort(graph, l->reader->err));
    return QM_OK;
}

qm_status qm_inline_functions(qm_reader *reader, qm_bytes model)
{
    library l = {.reader = reader};
    const qm_status status = inline_all(&l, model);
    qm_map_free(&l.functions);
    qm_arena_free(&l.arena);
    return status;
}
