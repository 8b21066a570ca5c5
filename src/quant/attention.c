#include "quant/attention.h"

#include "graph/edit.h"

enum { MOST_SAMPLES = 4, FIRST_OPSET_WITH_AXES_INPUT = 18 };

/* Of all attention weight, the share that may round to zero. */
static const double tolerated_loss = 0.02;
/* Keeps a row that was masked whole from being divided by zero. */
static const double least_peak = 1e-12;

typedef struct {
    float half_step;
    double all, lost;
    int rank;
} tally;

/* Exporters put views, and a Where that clears masked rows, between a Softmax and its product. */
static bool comes_from_softmax(const qm_value *value)
{
    const qm_node *source = value->producer;
    if (qm_node_is(source, "Where"))
        return comes_from_softmax(
            qm_node_input(source, qm_value_constant(qm_node_input(source, 1)) ? 2 : 1));
    if (source && source->definition->flow == QM_FLOW_VIEW)
        return comes_from_softmax(qm_node_input(source, 0));
    return qm_node_is(source, "Softmax");
}

/* The unit, if the node multiplies quantized attention weights and may give its result in float. */
static const qm_unit *weighted_sum(const qm_dispatch *dispatch, const qm_node *node)
{
    const qm_unit *unit = qm_decision_of(dispatch, node)->unit;
    return unit && qm_node_is(node, "MatMul") && unit->node_count == 1 && !unit->has_weights &&
                   unit->offer->output == QM_OUTPUT_OWN_IF_NEEDED && !unit->offer->origin &&
                   unit->config.input.dtype != QM_FLOAT32 &&
                   comes_from_softmax(qm_node_input(node, 0))
               ? unit
               : NULL;
}

static qm_status see(void *user, const qm_value *value, const qm_tensor *tensor, bool channels_last,
                     qm_error *err)
{
    (void)channels_last, (void)err;
    tally *own = &((tally *)user)[value->id];
    const float *weights = tensor->data;
    own->rank = tensor->shape.rank;
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++) {
        own->all += weights[i];
        own->lost += weights[i] < own->half_step ? weights[i] : 0;
    }
    return QM_OK;
}

static qm_status add_step(qm_dispatch *dispatch, qm_node *before, const char *op, qm_value *a,
                          qm_value *b, qm_value *result, qm_error *err)
{
    qm_node *node =
        qm_graph_add_node(dispatch->graph, before, op, (qm_value *[]){a, b}, b ? 2 : 1, result);
    if (!b)
        qm_attr_set_ints(node, "axes", &(int64_t){-1}, 1);
    return qm_dispatch_adopt(dispatch, node, "it gives each row of attention its own scale", err);
}

static qm_status scale_rows(qm_dispatch *dispatch, qm_node *product, qm_error *err)
{
    qm_graph *graph = dispatch->graph;
    qm_value *weights = qm_node_input(product, 0), *result = product->outputs[0];
    const char *stem = weights->name;
    const qm_tensor last_axis = {QM_INT64, {1, {1}}, &(int64_t){-1}};
    qm_value *axes = graph->module->opset >= FIRST_OPSET_WITH_AXES_INPUT
                         ? qm_graph_add_constant(graph, stem, "_axis", &last_axis)
                         : NULL;
    qm_value *least = qm_graph_add_scalar(graph, stem, "_least", QM_FLOAT32, least_peak),
             *peaks = qm_graph_add_value(graph, stem, "_peaks"),
             *scales = qm_graph_add_value(graph, stem, "_row_scales"),
             *relative = qm_graph_add_value(graph, stem, "_relative"),
             *sums = qm_graph_add_value(graph, result->name, "_relative");
    QM_TRY(add_step(dispatch, product, "ReduceMax", weights, axes, peaks, err));
    QM_TRY(add_step(dispatch, product, "Add", peaks, least, scales, err));
    QM_TRY(add_step(dispatch, product, "Div", weights, scales, relative, err));
    product->name = qm_node_label(product);
    qm_node_set_input(product, 0, relative);
    qm_node_set_output(product, 0, sums);
    sums->tensor = result->tensor;
    return add_step(dispatch, product->next, "Mul", sums, scales, result, err);
}

qm_status qm_scale_attention_rows(qm_dispatch *dispatch, const qm_calibration *calibration,
                                  qm_error *err)
{
    const qm_graph *graph = dispatch->graph;
    tally *tallies = QM_NEW(&dispatch->arena, tally, graph->value_ids);
    bool *watched = QM_NEW(&dispatch->arena, bool, graph->value_ids), any = false;
    if (!tallies || !watched)
        return QM_NOMEM(err);
    QM_EACH_NODE (node, graph) {
        const qm_unit *unit = weighted_sum(dispatch, node);
        if (!unit)
            continue;
        const size_t id = qm_node_input(node, 0)->id;
        tallies[id].half_step = qm_affine_for_range(&unit->config.input, 0, 1).scale / 2;
        any = watched[id] = watched[node->outputs[0]->id] = true;
    }
    /* The other policies would round the weights before they are scaled. */
    if (!any || !calibration->data || dispatch->policy != QM_POLICY_CONSERVATIVE)
        return QM_OK;
    QM_TRY(qm_watch_samples(graph->module, &(qm_watcher){watched, see, tallies}, calibration,
                            "weighing attention", MOST_SAMPLES, err));
    QM_EACH_NODE (node, graph) {
        const tally *own =
            weighted_sum(dispatch, node) ? &tallies[qm_node_input(node, 0)->id] : NULL;
        /* A product with a vector has no axis left for the scales. */
        if (own && own->lost > tolerated_loss * own->all &&
            tallies[node->outputs[0]->id].rank >= own->rank)
            QM_TRY(scale_rows(dispatch, node, err));
    }
    qm_dispatch_prune(dispatch);
    return QM_OK;
}
