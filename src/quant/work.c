#include "quant/work.h"

#include "quant/fixed.h"

/* Writing an element, and reading it later, take as long as so many multiply-accumulates. */
static const double element_time = 16;

static qm_status note_shape(void *user, const qm_value *value, const qm_tensor *tensor,
                            bool channels_last, qm_error *err)
{
    (void)channels_last, (void)err;
    ((qm_shape *)user)[value->id] = tensor->shape;
    return QM_OK;
}

static double macs_of(const qm_node *node, const qm_shape *shapes)
{
    const qm_shape *x = &shapes[qm_node_input(node, 0)->id],
                   *w = &shapes[qm_node_input(node, 1)->id], *y = &shapes[node->outputs[0]->id];
    if (x->rank < 1 || w->rank < 1)
        return 0;
    if (qm_node_is(node, "Conv") || qm_node_is(node, "ConvTranspose"))
        return (double)qm_shape_count(qm_node_is(node, "Conv") ? y : x) *
               (double)qm_shape_span(w, 1, w->rank);
    return (double)qm_shape_count(y) *
           (double)x->dims[qm_attr_int(node, "transA", 0) ? 0 : x->rank - 1];
}

static bool feeds_a_layer(const qm_value *value)
{
    QM_EACH_USE (use, value)
        if (use->node->definition->weight_axis)
            return true;
    return false;
}

qm_status qm_measure_work(qm_module *module, const qm_calibration *calibration, qm_arena *arena,
                          qm_work **by_node, qm_error *err)
{
    const qm_graph *graph = module->graph;
    qm_shape *shapes = QM_NEW(arena, qm_shape, graph->value_ids);
    bool *watched = QM_NEW(arena, bool, graph->value_ids),
         *fixed = QM_NEW(arena, bool, graph->value_ids);
    qm_work *work = *by_node = QM_NEW(arena, qm_work, graph->node_ids);
    if (!shapes || !watched || !fixed || !work)
        return QM_NOMEM(err);
    /* A watched shape is not known while the engine plans, which leaves all after it unplanned. */
    qm_mark_fixed(graph, fixed);
    for (const qm_value *value = graph->values; value; value = value->next) {
        if (qm_stored_tensor(value))
            shapes[value->id] = qm_stored_tensor(value)->shape;
        else
            watched[value->id] = !fixed[value->id] || feeds_a_layer(value);
    }
    QM_TRY(qm_watch_samples(module, &(qm_watcher){watched, note_shape, shapes}, calibration,
                            "weighing", 1, err));
    QM_EACH_NODE (node, graph) {
        if (!node->outputs[0])
            continue;
        const double macs = node->definition->weight_axis ? macs_of(node, shapes) : 0;
        work[node->id] = (qm_work){
            macs, macs + element_time * (double)qm_shape_count(&shapes[node->outputs[0]->id])};
    }
    return QM_OK;
}

static bool is_narrow(const qm_value *value)
{
    const qm_node *source = value->producer;
    while (source && qm_moves_elements(source))
        source = qm_node_input(source, 0)->producer;
    return qm_node_is(source, "DequantizeLinear") &&
           qm_dtype_bits(qm_node_input(source, 0)->tensor.dtype) <= 8;
}

/* The dynamic and weight-only modes replace the products that they quantize. */
double qm_int8_share(const qm_module *quantized, const qm_work *work, size_t count)
{
    double all = 0, wide = 0;
    for (size_t id = 0; id < count; id++)
        all += work[id].macs;
    QM_EACH_NODE (node, quantized->graph)
        if (node->id < count && work[node->id].macs > 0 &&
            !(is_narrow(qm_node_input(node, 0)) && is_narrow(qm_node_input(node, 1))))
            wide += work[node->id].macs;
    return all > 0 ? 100 * (all - wide) / all : 0;
}
