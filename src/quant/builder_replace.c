/* Puts a builder's nodes into the graph. Their names count within the replacement only. */
#include "quant/builder.h"
#include "target/offers.h"

typedef struct {
    const qm_unit *match;
    qm_graph *graph;
    qm_map defined; /* what the next node may read */
    qm_error *err;
} replacement;

/* A failure marks the module. */
static void *keep(const replacement *r, const void *items, size_t count, size_t size)
{
    void *copy = qm_module_alloc(r->graph->module, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

static const char *keep_text(const replacement *r, const char *text)
{
    const char *copy = text ? keep(r, text, strlen(text) + 1, 1) : NULL;
    return copy ? copy : "";
}

static qm_status define(replacement *r, const char *name, qm_value *value)
{
    if (qm_map_get(&r->defined, name))
        return QM_FAIL(r->err, QM_ERR_FORMAT, "'%s' is defined twice", name);
    return value && qm_map_put(&r->defined, name, value) ? QM_OK : QM_NOMEM(r->err);
}

static qm_status define_inputs(replacement *r)
{
    for (size_t i = 0; i < r->match->node_count; i++) {
        const qm_node *node = r->match->nodes[i];
        for (size_t k = 0; k < node->input_count; k++) {
            qm_value *input = qm_node_input(node, k);
            if (input && !qm_unit_contains(r->match, input->producer) &&
                !qm_map_put(&r->defined, input->name, input))
                return QM_NOMEM(r->err);
        }
    }
    return QM_OK;
}

static qm_status check_tensor(const qm_tensor *tensor, qm_error *err)
{
    QM_TRY(qm_shape_check(&tensor->shape, err));
    if (qm_dtype_size(tensor->dtype) == 0 || (!tensor->data && qm_tensor_count(tensor) > 0))
        return QM_FAIL(err, QM_ERR_FORMAT, "the tensor has no type or no data");
    return QM_OK;
}

static qm_status add_constant(replacement *r, const qm_constant *constant)
{
    if (!constant->name || !constant->name[0])
        return QM_FAIL(r->err, QM_ERR_FORMAT, "it has no name");
    QM_TRY(check_tensor(&constant->tensor, r->err));
    return define(r, constant->name,
                  qm_graph_add_constant(r->graph, constant->name, "", &constant->tensor));
}

static qm_status keep_tensor(const replacement *r, const qm_tensor *tensor, qm_attr *attr)
{
    QM_TRY(check_tensor(tensor, r->err));
    qm_tensor copy = *tensor;
    copy.data = keep(r, tensor->data, qm_tensor_bytes(tensor), 1);
    attr->type = QM_ATTR_TENSOR;
    attr->tensor = keep(r, &copy, 1, sizeof copy);
    return QM_OK;
}

static qm_status add_attribute(const replacement *r, qm_node *node, const qm_attribute *given)
{
    if (!given->name || !!given->floats + !!given->ints + !!given->strings + !!given->tensor != 1)
        return QM_FAIL(r->err, QM_ERR_FORMAT, "it needs a name and one kind of value");
    qm_attr attr = {keep_text(r, given->name), .count = given->is_list ? given->count : 1};
    if (given->floats) {
        attr.type = given->is_list ? QM_ATTR_FLOATS : QM_ATTR_FLOAT;
        attr.floats = keep(r, given->floats, attr.count, sizeof *attr.floats);
    } else if (given->ints) {
        attr.type = given->is_list ? QM_ATTR_INTS : QM_ATTR_INT;
        attr.ints = keep(r, given->ints, attr.count, sizeof *attr.ints);
    } else if (given->strings) {
        const char **strings = keep(r, given->strings, attr.count, sizeof *strings);
        for (size_t i = 0; strings && i < attr.count; i++)
            strings[i] = keep_text(r, strings[i]);
        attr.type = given->is_list ? QM_ATTR_STRINGS : QM_ATTR_STRING;
        attr.strings = strings;
    } else {
        QM_TRY(keep_tensor(r, given->tensor, &attr));
    }
    qm_attr_set(node, &attr);
    return QM_OK;
}

static qm_status connect_inputs(const replacement *r, qm_node *node, const qm_node_info *info)
{
    for (size_t i = 0; info->inputs && i < info->input_count; i++) {
        const char *name = info->inputs[i];
        if (!name || !name[0])
            continue;
        qm_value *input = qm_map_get(&r->defined, name);
        if (!input)
            return QM_FAIL(r->err, QM_ERR_FORMAT,
                           "'%s' is not an input of the group, a constant or an earlier result",
                           name);
        qm_node_set_input(node, i, input);
    }
    return QM_OK;
}

static qm_status add_node(replacement *r, const qm_node_info *info, qm_node **out)
{
    if (!info->op || strchr(info->op, '.'))
        return QM_FAIL(r->err, QM_ERR_FORMAT, "it needs a standard operator");
    QM_TRY(qm_check_operator(info->op, r->err));
    qm_node *node = *out =
        qm_graph_insert_node(r->graph, r->match->last, keep_text(r, info->op), info->output_count);
    if (!node)
        return QM_NOMEM(r->err);
    node->name = keep_text(r, info->name);
    QM_TRY(connect_inputs(r, node, info));
    for (size_t i = 0; info->outputs && i < info->output_count; i++) {
        const char *name = info->outputs[i];
        if (!name || !name[0])
            continue;
        qm_node_set_output(node, i, qm_graph_add_value(r->graph, name, ""));
        QM_TRY(define(r, name, node->outputs[i]));
    }
    for (size_t i = 0; info->attributes && i < info->attribute_count; i++)
        QM_TRY_AT(add_attribute(r, node, &info->attributes[i]), r->err, "attributes[%zu]", i);
    QM_TRY(qm_module_status(r->graph->module, r->err));
    return qm_node_bind(node, r->err);
}

/* The old value stays, with its name and its readers, and gets the new producer. */
static qm_status hand_over(const replacement *r, qm_value *old, qm_node *last)
{
    const qm_value *fresh = qm_map_get(&r->defined, old->name);
    if (!fresh || fresh->producer != last)
        return QM_FAIL(r->err, QM_ERR_FORMAT, "its last node must produce '%s'", old->name);
    const int rank = fresh->tensor.shape.rank, old_rank = old->tensor.shape.rank;
    if (fresh->tensor.dtype != old->tensor.dtype)
        return QM_FAIL(r->err, QM_ERR_FORMAT, "'%s' must be %s, not %s", old->name,
                       qm_dtype_name(old->tensor.dtype), qm_dtype_name(fresh->tensor.dtype));
    if (rank != old_rank && rank != QM_UNKNOWN && old_rank != QM_UNKNOWN)
        return QM_FAIL(r->err, QM_ERR_FORMAT, "'%s' must have rank %d, not %d", old->name, old_rank,
                       rank);
    for (size_t i = 0; i < last->output_count; i++)
        if (last->outputs[i] == fresh)
            qm_node_set_output(last, i, old);
    return QM_OK;
}

static bool is_read(const qm_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->use_count > 0)
            return true;
    return false;
}

static qm_status replace(replacement *r, const qm_group_plan *plan, qm_node **nodes)
{
    const size_t count = plan->node_count;
    const qm_node *old = r->match->last;
    QM_TRY(define_inputs(r));
    for (size_t i = 0; i < plan->constant_count; i++)
        QM_TRY_AT(add_constant(r, &plan->constants[i]), r->err, "constants[%zu]", i);
    for (size_t i = 0; i < count; i++)
        QM_TRY_AT(add_node(r, &plan->nodes[i], &nodes[count - 1 - i]), r->err, "nodes[%zu]", i);
    for (size_t i = 0; i < old->output_count; i++)
        if (old->outputs[i] && qm_value_use_count(old->outputs[i]) > 0)
            QM_TRY(hand_over(r, old->outputs[i], nodes[0]));
    for (size_t i = 1; i < count; i++)
        if (!is_read(nodes[i]))
            return QM_FAIL(r->err, QM_ERR_FORMAT, "nodes[%zu]: nothing reads it", count - 1 - i);
    for (size_t i = 0; i < r->match->node_count; i++)
        qm_node_remove(r->match->nodes[i]);
    return QM_OK;
}

qm_status qm_replace_match(const qm_unit *match, const qm_group_plan *plan, qm_node **nodes,
                           qm_error *err)
{
    if (!plan->nodes || (plan->constant_count && !plan->constants))
        return QM_FAIL(err, QM_ERR_ARGUMENT, "a list that has a count is NULL");
    replacement r = {match, match->last->graph, .err = err};
    const qm_status status = replace(&r, plan, nodes);
    qm_map_free(&r.defined);
    return status;
}
