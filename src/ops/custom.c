#include "ops/custom.h"

#include "ops/rules.h"

/* Each node has a definition of its own, which holds its description. */
typedef struct {
    qm_op definition;
    qm_custom_op op;
    const qm_node_info *info;
} custom_node;

static bool list_attributes(const qm_node *node, qm_node_info *info, qm_arena *arena)
{
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        info->attribute_count++;
    qm_attribute *next = QM_NEW(arena, qm_attribute, info->attribute_count);
    info->attributes = next;
    for (const qm_attr *attr = node->attrs; next && attr; attr = attr->next) {
        const bool is_list = attr->type >= QM_ATTR_FLOATS;
        *next++ = (qm_attribute){attr->name,   is_list,    is_list ? attr->count : 1,
                                 attr->floats, attr->ints, attr->strings,
                                 attr->tensor};
    }
    return next != NULL;
}

const qm_node_info *qm_node_info_of(const qm_node *node, qm_arena *arena)
{
    qm_node_info *info = QM_NEW(arena, qm_node_info, 1);
    const char **inputs = QM_NEW(arena, const char *, node->input_count);
    const char **outputs = QM_NEW(arena, const char *, node->output_count);
    if (!info || !inputs || !outputs)
        return NULL;
    *info = (qm_node_info){qm_node_label(node), node->op, inputs,
                           node->input_count,   outputs,  .output_count = node->output_count};
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = qm_node_input(node, i) ? qm_node_input(node, i)->name : "";
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = node->outputs[i] ? node->outputs[i]->name : "";
    return list_attributes(node, info, arena) ? info : NULL;
}

/* The caller's code gets copies of the tensors, and so can change nothing but what it is asked to.
 */
static qm_status invoke(const qm_call *call, bool shaping, qm_arena *arena)
{
    const custom_node *custom = call->node->definition->detail;
    const qm_node_info *info = custom->info;
    qm_tensor *inputs = QM_NEW(arena, qm_tensor, info->input_count),
              *outputs = qm_arena_copy(arena, call->out, info->output_count, sizeof *outputs);
    if (!inputs || !outputs)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < call->node->input_count; i++) {
        if (call->in[i])
            inputs[i] = *call->in[i];
        if (shaping && qm_op_is_data_input(&custom->definition, i))
            inputs[i].data = NULL;
    }
    qm_error cause = {"its implementation failed"};
    qm_custom_fn *function = shaping ? custom->op.shape : custom->op.run;
    const qm_status status =
        function(custom->op.user, &(qm_custom_call){info, inputs, outputs}, &cause);
    if (status != QM_OK)
        return QM_FAIL(call->err, status, "%s", cause.message);
    for (size_t i = 0; shaping && i < info->output_count; i++)
        call->out[i].shape = outputs[i].shape;
    return QM_OK;
}

static qm_status shape(const qm_call *call)
{
    qm_arena arena = {0};
    const qm_status status = invoke(call, true, &arena);
    qm_arena_free(&arena);
    return status;
}

static qm_status run(const qm_call *call)
{
    return invoke(call, false, call->scratch);
}

static qm_status shapes_of_first_input(const qm_call *call)
{
    for (size_t i = 0; i < call->node->output_count; i++)
        call->out[i].shape = call->in[0]->shape;
    return QM_OK;
}

static qm_dtype type(const qm_node *node, size_t output)
{
    const qm_custom_op *op = &((const custom_node *)node->definition->detail)->op;
    if (output < op->output_type_count)
        return op->output_types[output];
    const qm_value *first = qm_node_input(node, 0);
    return first ? first->tensor.dtype : QM_UNDEFINED;
}

static qm_status define(qm_node *node, const qm_custom_op *op, qm_error *err)
{
    qm_arena *arena = &node->graph->module->arena;
    if (qm_has_subgraph(node))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "a custom operator cannot have a subgraph");
    custom_node *custom = QM_NEW(arena, custom_node, 1);
    if (!custom)
        return QM_NOMEM(err);
    custom->definition = (qm_op){.name = node->op,
                                 .min_inputs = op->shape ? 0 : 1,
                                 .max_inputs = QM_VARIADIC,
                                 .optional_outputs = QM_VARIADIC,
                                 .shape = op->shape ? shape : shapes_of_first_input,
                                 .run = run,
                                 .shape_inputs = op->shape_inputs,
                                 .type = type,
                                 .rank = op->shape ? NULL : qm_rank_of_input,
                                 .detail = custom};
    custom->op = *op;
    custom->op.output_types =
        qm_arena_copy(arena, op->output_types, op->output_type_count, sizeof(qm_dtype));
    custom->info = qm_node_info_of(node, arena);
    if (!custom->op.output_types || !custom->info)
        return QM_NOMEM(err);
    node->definition = &custom->definition;
    return QM_OK;
}

qm_status qm_define_custom_op(qm_module *module, const qm_custom_op *op, qm_error *err)
{
    if (qm_op_find(op->name))
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%s is built in, and cannot be replaced", op->name);
    for (qm_graph *graph = module->graph; graph; graph = graph->next)
        QM_EACH_NODE (node, graph)
            if (qm_node_is(node, op->name))
                QM_TRY(qm_node_locate(node, define(node, op, err), err));
    return QM_OK;
}
