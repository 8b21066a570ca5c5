/* NXP's form: a float model that holds the range of each activation T in the constants T_min and
 * T_max, which are listed as inputs too. */
#include "export/job.h"
#include "graph/edit.h"
#include "onnx/onnx.h"

static void add_bound(const qm_value *tensor, const char *suffix, float bound)
{
    qm_graph *graph = tensor->graph;
    qm_value *constant = qm_graph_add_scalar(graph, tensor->name, suffix, QM_FLOAT32, bound);
    if (!constant)
        return;
    qm_onnx_declare(constant);
    graph->module->out_of_memory |= !QM_PUSH(graph->inputs, constant);
}

/* A tensor whose bounds would take another one's name gets a new name itself. */
static bool needs_new_name(const qm_value *value)
{
    qm_module *module = value->graph->module;
    const char *low = qm_arena_printf(&module->arena, "%s_min", value->name),
               *high = qm_arena_printf(&module->arena, "%s_max", value->name);
    module->out_of_memory |= !low || !high;
    return !module->out_of_memory &&
           (qm_map_get(&module->names, low) || qm_map_get(&module->names, high));
}

qm_status qm_write_nxp(qm_export_job *job)
{
    QM_TRY(qm_job_open_floats(
        job, &(qm_capacity){.symmetric_activations = true, .symmetric_weights = true}));
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){0}));
    for (qm_value *value = job->floats.graph->values; value; value = value->next) {
        const qm_encoding *encoding = qm_activation_encoding(&job->floats, value);
        if (!encoding)
            continue;
        while (needs_new_name(value))
            qm_value_rename(value, "_tensor");
        add_bound(value, "_min", INT8_MIN * encoding->maps->scale);
        add_bound(value, "_max", INT8_MAX * encoding->maps->scale);
    }
    return qm_job_write_floats(job);
}
