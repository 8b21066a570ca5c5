#include "analyze/inspect.h"

#include "analyze/conformance/conformance.h"
#include "engine/engine.h"
#include "quant/quantize.h"

/* Reports by node id, with the list of the same in running order. */
static qm_status list_nodes(const qm_dispatch *dispatch, qm_node_report ***by_id,
                            qm_inspection *out, qm_arena *arena, qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    const qm_node_report **list = QM_NEW(arena, const qm_node_report *, graph->node_ids);
    *by_id = QM_NEW(arena, qm_node_report *, graph->node_ids);
    if (!list || !*by_id)
        return QM_NOMEM(err);
    out->nodes = list;
    QM_EACH_NODE (node, graph)
        if (!(list[out->node_count++] = (*by_id)[node->id] =
                  qm_describe_node(dispatch, node, arena)))
            return QM_NOMEM(err);
    return QM_OK;
}

static qm_status plan_for_declared_shapes(qm_engine *engine, const qm_graph *graph, qm_arena *arena,
                                          qm_error *err)
{
    qm_tensor *inputs;
    QM_TRY(qm_declared_inputs(graph, arena, &inputs, err));
    return qm_engine_plan(engine, inputs, err);
}

/* Nodes keep their ids in the engine's clone. */
static void name_kernels(const qm_engine *engine, const qm_graph *graph, qm_node_report **by_id)
{
    QM_EACH_NODE (node, graph)
        by_id[node->id]->kernel = "fused";
    const qm_step_facts *step;
    for (size_t i = 0; (step = qm_engine_step(engine, i)); i++)
        if (step->node && step->node->id < graph->node_ids && by_id[step->node->id])
            by_id[step->node->id]->kernel = step->kernel;
}

static qm_status add_kernels(qm_module *simplified, qm_node_report **by_id, qm_inspection *out,
                             qm_arena *arena, qm_error *err)
{
    const qm_threads alone = {0};
    qm_module *prepared;
    qm_engine *engine;
    QM_TRY(qm_engine_prepare(simplified, &prepared, err));
    qm_status status = qm_engine_create(
        prepared, &(qm_engine_config){.isa = qm_isa_best(), .threads = &alone}, &engine, err);
    if (status == QM_OK) {
        qm_error why = {0};
        const qm_status planned = plan_for_declared_shapes(engine, prepared->graph, arena, &why);
        if (planned == QM_OK)
            name_kernels(engine, simplified->graph, by_id);
        else if (planned == QM_ERR_NOMEM ||
                 !(out->no_plan_reason = qm_arena_string(arena, why.message)))
            status = QM_NOMEM(err);
    }
    qm_engine_free(engine);
    qm_module_release(prepared);
    return status;
}

static bool works_on_codes(const qm_node *node)
{
    const qm_value *input = qm_node_input(node, 0);
    return (input && qm_node_is(input->producer, "DequantizeLinear")) ||
           qm_node_is(node, "ConvInteger") || qm_node_is(node, "MatMulInteger");
}

/* A file's own placements overrule the dispatch, which then only tells shapes from data. A model
 * that another tool quantized has none, so its nodes are called "qdq". */
static qm_status apply_placements(const qm_dispatch *dispatch, qm_node_report **by_id,
                                  qm_arena *arena, qm_error *err)
{
    const char *platform = NULL;
    QM_EACH_NODE (node, dispatch->graph)
        if (!platform && node->placement.platform &&
            qm_platform_named(node->placement.platform) == QM_ON_TARGET)
            platform = node->placement.platform;
    QM_EACH_NODE (node, dispatch->graph) {
        qm_node_report *report = by_id[node->id];
        const char *own = node->placement.platform;
        if (qm_decision_of(dispatch, node)->kind == QM_CONVERSION)
            own = platform ? platform : "qdq";
        else if (!platform && works_on_codes(node))
            own = "qdq";
        report->reason = "";
        if (own && !(report->platform = qm_arena_string(arena, own)))
            return QM_NOMEM(err);
    }
    return QM_OK;
}

static qm_status inspect(qm_module *source, const qm_quantize_options *options,
                         qm_dispatch *dispatch, qm_inspection *out, qm_arena *arena, qm_error *err)
{
    static const qm_target takes_nothing = {.info.name = ""};
    const qm_quantize_options as_it_is = {.target = &takes_nothing};
    qm_node_report **by_id;
    out->dispatched = options && !qm_is_placed(source);
    QM_TRY(qm_dispatch_model(source, out->dispatched ? options : &as_it_is, dispatch, err));
    QM_TRY(list_nodes(dispatch, &by_id, out, arena, err));
    if (options)
        QM_TRY(qm_check_conformance(source, options->target, options->recipe, out, arena, err));
    if (out->dispatched)
        return QM_OK;
    QM_TRY(apply_placements(dispatch, by_id, arena, err));
    return add_kernels(dispatch->graph->module, by_id, out, arena, err);
}

qm_status qm_inspect_module(qm_module *source, const qm_quantize_options *options,
                            qm_inspection *out, qm_arena *arena, qm_error *err)
{
    *out =
        (qm_inspection){.opset = source->opset, .bytes = source->file_bytes, .no_plan_reason = ""};
    qm_dispatch dispatch;
    const qm_status status = inspect(source, options, &dispatch, out, arena, err);
    qm_dispatch_free(&dispatch);
    return status;
}
