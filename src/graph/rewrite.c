#include "graph/rewrite.h"

qm_status qm_rewrite(qm_module *module, const qm_rule *rules, size_t count, qm_error *err)
{
    qm_pattern *patterns = qm_module_alloc(module, count, sizeof *patterns);
    QM_TRY(qm_module_status(module, err));
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_pattern_parse(rules[i].pattern, &patterns[i], err));

    for (qm_graph *graph = module->graph; graph; graph = graph->next) {
        QM_EACH_NODE (node, graph) {
            qm_match match;
            for (size_t i = 0; i < count; i++)
                if (qm_pattern_match(&patterns[i], node, &match) && rules[i].apply(graph, &match))
                    break;
            QM_TRY(qm_module_status(module, err));
        }
        qm_graph_sweep(graph);
    }
    return QM_OK;
}
