/* Names may be used before the node that defines them, so a graph is read in two rounds: the
 * first defines every value, and the second connects the nodes and reads their subgraphs. */
#include "graph/attr.h"
#include "graph/edit.h"
#include "graph/sort.h"
#include "onnx/scope.h"

static qm_status read_graph(qm_reader *reader, qm_graph *graph, qm_scope *outer, qm_bytes message);

static void *decode(const qm_scope *s, const ProtobufCMessageDescriptor *type, qm_bytes message,
                    uint32_t walked, qm_status *status)
{
    return qm_wire_decode(type, message, walked, &s->reader->module->arena, status, s->reader->err);
}

static qm_status define(qm_scope *s, const char *name, qm_value **out)
{
    if (qm_map_get(&s->values, name))
        return QM_FAIL(s->reader->err, QM_ERR_FORMAT, "'%s' is defined twice", name);
    *out = s->call ? qm_graph_add_value(s->graph, s->call->prefix, name)
                   : qm_graph_declare_value(s->graph, name);
    return *out && qm_map_put(&s->values, name, *out) ? QM_OK : QM_NOMEM(s->reader->err);
}

/* A value of an outer graph is captured by every graph on the way in. */
qm_status qm_scope_resolve(qm_scope *s, const char *name, qm_value **out)
{
    *out = qm_map_get(&s->values, name);
    if (*out) {
        *out = s->call && *out == &s->call->left_out ? NULL : *out;
        return QM_OK;
    }
    if (!s->outer)
        return QM_FAIL(s->reader->err, QM_ERR_FORMAT, "nothing defines '%s'", name);
    qm_value *outer_value;
    QM_TRY(qm_scope_resolve(s->outer, name, &outer_value));
    if (!outer_value)
        return QM_OK;
    QM_TRY(define(s, name, out));
    (*out)->kind = QM_VALUE_CAPTURE;
    (*out)->operand = s->graph->owner->operand_count;
    qm_node_add_capture(s->graph->owner, outer_value);
    return qm_module_status(s->reader->module, s->reader->err);
}

static qm_status read_type(const QmPb__Type *type, qm_tensor *out, qm_error *err)
{
    if (!type || !type->tensor_type)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "it is not declared as a tensor");
    QM_TRY(qm_read_dtype(type->tensor_type->elem_type, &out->dtype, err));
    const QmPb__Shape *shape = type->tensor_type->shape;
    if (!shape)
        return QM_OK;
    if (shape->n_dim > QM_MAX_RANK)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "rank %zu is above %d", shape->n_dim, QM_MAX_RANK);
    out->shape.rank = (int)shape->n_dim;
    for (size_t i = 0; i < shape->n_dim; i++) {
        const QmPb__Dimension *dim = shape->dim[i];
        out->shape.dims[i] =
            dim->has_dim_value && dim->dim_value >= 0 ? dim->dim_value : QM_UNKNOWN;
    }
    return QM_OK;
}

typedef enum { INPUT, OUTPUT, INNER } role;

static qm_status read_declaration(qm_scope *s, ProtobufCBinaryData bytes, role as)
{
    qm_error *err = s->reader->err;
    const qm_bytes message = {bytes.data, bytes.len};
    qm_status status;
    const QmPb__ValueInfo *info = decode(s, &qm_pb__value_info__descriptor, message, 0, &status);
    if (!info)
        return status;
    const char *name = qm_text_or_empty(info->name);
    qm_value *value = qm_map_get(&s->values, name);
    /* Old exporters list the weights among the inputs. They are constants all the same. */
    if (as != OUTPUT && value &&
        (value->kind == QM_VALUE_CONSTANT || (as == INNER && value->declaration.size)))
        return QM_OK;
    if (as == INPUT) {
        QM_TRY(define(s, name, &value));
        qm_graph_add_input(s->graph, value);
    } else if (as == OUTPUT) {
        QM_TRY_AT(qm_scope_resolve(s, name, &value), err, "graph output");
        if (!value)
            return QM_FAIL(err, QM_ERR_FORMAT, "output '%s' is an input that is left out", name);
        qm_graph_add_output(s->graph, value);
    }
    /* An input that is an output too keeps its own declaration, which is more than a hint. */
    if (!value || (as != INPUT && value->kind == QM_VALUE_INPUT))
        return QM_OK;
    value->declaration = message;
    if (value->kind == QM_VALUE_CONSTANT)
        return QM_OK;
    /* Only the types of the model's inputs are needed. The others are hints. */
    status = read_type(info->type, &value->tensor, err);
    QM_TRY_AT(as == INPUT && !s->outer ? status : QM_OK, err, "input '%s'", name);
    return QM_OK;
}

static qm_status read_declarations(qm_scope *s, const ProtobufCBinaryData *list, size_t count,
                                   role as)
{
    for (size_t i = 0; i < count; i++)
        QM_TRY(read_declaration(s, list[i], as));
    return qm_module_status(s->reader->module, s->reader->err);
}

static qm_status read_initializer(qm_scope *s, qm_bytes message)
{
    qm_tensor tensor;
    const QmPb__Tensor *fields;
    qm_value *value;
    QM_TRY(qm_read_tensor(s->reader, message, &tensor, &fields));
    QM_TRY(define(s, qm_text_or_empty(fields->name), &value));
    value->kind = QM_VALUE_CONSTANT;
    value->tensor = tensor;
    value->unknown_fields = fields;
    return QM_OK;
}

/* Reads the tensor or the graph that an attribute holds. */
static qm_status read_attribute_body(qm_scope *s, qm_node *node, qm_bytes message, qm_attr *attr)
{
    qm_module *module = s->reader->module;
    const bool is_graph = attr->type == QM_ATTR_GRAPH;
    qm_bytes body;
    if (!qm_wire_next(&message, is_graph ? QM_ATTRIBUTE_GRAPH : QM_ATTRIBUTE_TENSOR, &body))
        return QM_FAIL(s->reader->err, QM_ERR_FORMAT, "it has no value");
    if (is_graph) {
        attr->graph = qm_module_add_graph(module, node);
        return attr->graph ? read_graph(s->reader, attr->graph, s, body) : QM_NOMEM(s->reader->err);
    }
    qm_tensor *tensor = qm_module_alloc(module, 1, sizeof *tensor);
    const QmPb__Tensor *fields;
    attr->tensor = tensor;
    return tensor ? qm_read_tensor(s->reader, body, tensor, &fields) : QM_NOMEM(s->reader->err);
}

/* In a function, an attribute may stand for one of the call, and is left out if that one is. */
static qm_status copy_referenced(const qm_scope *s, qm_node *node, const QmPb__Attribute *fields)
{
    if (!s->call)
        return QM_FAIL(s->reader->err, QM_ERR_FORMAT, "'%s' is referred to outside a function",
                       fields->ref_attr_name);
    const qm_attr *actual = qm_attr_find(s->call->node, fields->ref_attr_name);
    if (actual) {
        qm_attr copy = *actual;
        copy.name = qm_text_or_empty(fields->name);
        qm_attr_set(node, &copy);
    }
    return QM_OK;
}

qm_status qm_scope_read_attribute(qm_scope *s, qm_node *node, qm_bytes message)
{
    qm_status status;
    QmPb__Attribute *fields = decode(s, &qm_pb__attribute__descriptor, message,
                                     1U << QM_ATTRIBUTE_TENSOR | 1U << QM_ATTRIBUTE_GRAPH, &status);
    if (!fields)
        return status;
    if (qm_attr_find(node, qm_text_or_empty(fields->name)))
        return QM_FAIL(s->reader->err, QM_ERR_FORMAT, "attribute '%s' is given twice",
                       qm_text_or_empty(fields->name));
    if (qm_text_or_empty(fields->ref_attr_name)[0])
        return copy_referenced(s, node, fields);
    qm_attr attr = {qm_text_or_empty(fields->name), (qm_attr_type)fields->type, 1,
                    .unknown_fields = fields};
    switch (attr.type) {
    case QM_ATTR_FLOAT:
        attr.floats = &fields->f;
        break;
    case QM_ATTR_INT:
        attr.ints = &fields->i;
        break;
    case QM_ATTR_STRING:
        fields->s = (char *)qm_text_or_empty(fields->s);
        attr.strings = (const char *const *)&fields->s;
        break;
    case QM_ATTR_FLOATS:
        attr.floats = fields->floats;
        attr.count = fields->n_floats;
        break;
    case QM_ATTR_INTS:
        attr.ints = fields->ints;
        attr.count = fields->n_ints;
        break;
    case QM_ATTR_STRINGS:
        attr.strings = (const char *const *)fields->strings;
        attr.count = fields->n_strings;
        break;
    case QM_ATTR_TENSOR:
    case QM_ATTR_GRAPH:
        status = read_attribute_body(s, node, message, &attr);
        break;
    default:
        if (!fields->type)
            status = QM_FAIL(s->reader->err, QM_ERR_FORMAT, "it has no type");
    }
    QM_TRY_AT(status, s->reader->err, "attribute '%s'", attr.name);
    qm_attr_set(node, &attr);
    return QM_OK;
}

static qm_status define_node(qm_scope *s, qm_bytes message)
{
    qm_status status;
    const QmPb__Node *fields =
        decode(s, &qm_pb__node__descriptor, message, 1U << QM_NODE_ATTRIBUTE, &status);
    if (!fields)
        return status;
    const char *domain = qm_is_default_domain(fields->domain) ? "" : fields->domain;
    const char *op = qm_text_or_empty(fields->op_type);
    if (domain[0])
        op = qm_arena_printf(&s->reader->module->arena, "%s.%s", domain, op);
    qm_node *node = op ? qm_graph_insert_node(s->graph, s->before, op, fields->n_output) : NULL;
    if (!node)
        return QM_NOMEM(s->reader->err);
    node->name = qm_text_or_empty(fields->name);
    if (s->call && node->name[0])
        node->name =
            qm_arena_printf(&s->reader->module->arena, "%s%s", s->call->prefix, node->name);
    if (!node->name)
        return QM_NOMEM(s->reader->err);
    node->domain = domain;
    node->unknown_fields = fields;
    for (size_t i = 0; i < fields->n_output; i++) {
        qm_value *output = NULL;
        if (fields->output[i][0])
            QM_TRY(qm_node_locate(node, define(s, fields->output[i], &output), s->reader->err));
        qm_node_set_output(node, i, output);
    }
    return QM_OK;
}

static qm_status connect_node(qm_scope *s, qm_node *node, qm_bytes message)
{
    const QmPb__Node *fields = node->unknown_fields;
    for (size_t i = 0; i < fields->n_input; i++) {
        qm_value *input = NULL;
        if (fields->input[i][0])
            QM_TRY(qm_scope_resolve(s, fields->input[i], &input));
        qm_node_set_input(node, i, input);
    }
    for (qm_bytes attribute; qm_wire_next(&message, QM_NODE_ATTRIBUTE, &attribute);)
        QM_TRY(qm_scope_read_attribute(s, node, attribute));
    return QM_OK;
}

qm_status qm_scope_read_nodes(qm_scope *s, qm_bytes message, unsigned field)
{
    const qm_node *previous = s->before ? s->before->previous : s->graph->last;
    qm_bytes part, rest;
    for (rest = message; qm_wire_next(&rest, field, &part);)
        QM_TRY(define_node(s, part));

    qm_node *node = previous ? previous->next : s->graph->first;
    for (rest = message; qm_wire_next(&rest, field, &part); node = node->next)
        QM_TRY(qm_node_locate(node, connect_node(s, node, part), s->reader->err));
    return QM_OK;
}

static qm_status read_in_scope(qm_scope *s, qm_bytes message)
{
    qm_error *err = s->reader->err;
    qm_status status;
    const QmPb__Graph *fields =
        decode(s, &qm_pb__graph__descriptor, message,
               1U << QM_GRAPH_NODE | 1U << QM_GRAPH_INITIALIZER | 1U << QM_GRAPH_SPARSE_INITIALIZER,
               &status);
    if (!fields)
        return status;
    if (fields->name && fields->name[0])
        s->graph->name = fields->name;
    s->graph->unknown_fields = fields;

    qm_bytes part, rest = message;
    if (qm_wire_next(&rest, QM_GRAPH_SPARSE_INITIALIZER, &part))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "sparse initializers are not supported");
    for (rest = message; qm_wire_next(&rest, QM_GRAPH_INITIALIZER, &part);)
        QM_TRY(read_initializer(s, part));
    QM_TRY(read_declarations(s, fields->input, fields->n_input, INPUT));
    QM_TRY(qm_scope_read_nodes(s, message, QM_GRAPH_NODE));
    QM_TRY(read_declarations(s, fields->output, fields->n_output, OUTPUT));
    QM_TRY(read_declarations(s, fields->value_info, fields->n_value_info, INNER));
    return qm_graph_sort(s->graph, err);
}

static qm_status read_graph(qm_reader *reader, qm_graph *graph, qm_scope *outer, qm_bytes message)
{
    qm_scope s = {reader, graph, .outer = outer, .call = outer ? outer->call : NULL};
    const qm_status status = read_in_scope(&s, message);
    qm_map_free(&s.values);
    return status;
}

qm_status qm_read_main_graph(qm_reader *reader, qm_bytes message)
{
    return read_graph(reader, reader->module->graph, NULL, message);
}
