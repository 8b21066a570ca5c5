#include "graph/module.h"

#include <stdlib.h>

void *qm_module_alloc(qm_module *module, size_t count, size_t size)
{
    void *memory = module->out_of_memory ? NULL : qm_arena_alloc(&module->arena, count, size);
    module->out_of_memory = !memory;
    return memory;
}

qm_status qm_module_status(const qm_module *module, qm_error *err)
{
    return module->out_of_memory ? QM_NOMEM(err) : QM_OK;
}

void qm_module_import(qm_module *module, qm_opset opset)
{
    const size_t count = module->other_opset_count;
    for (size_t i = 0; i < count; i++)
        if (qm_same(module->other_opsets[i].domain, opset.domain))
            return;
    qm_opset *opsets = qm_module_alloc(module, count + 1, sizeof *opsets);
    if (!opsets)
        return;
    for (size_t i = 0; i < count; i++)
        opsets[i] = module->other_opsets[i];
    opsets[count] = opset;
    module->other_opsets = opsets;
    module->other_opset_count++;
}

qm_graph *qm_module_add_graph(qm_module *module, qm_node *owner)
{
    qm_graph *graph = qm_module_alloc(module, 1, sizeof *graph);
    if (!graph)
        return NULL;
    *graph = (qm_graph){.name = "graph", .module = module, .owner = owner};
    *(module->last_graph ? &module->last_graph->next : &module->graph) = graph;
    module->last_graph = graph;
    return graph;
}

qm_status qm_module_create(const char *path, qm_module **out, qm_error *err)
{
    qm_module *module = *out = calloc(1, sizeof *module);
    if (!module)
        return QM_NOMEM(err);
    atomic_init(&module->references, 1);
    module->path = qm_arena_string(&module->arena, path);
    if (module->path && qm_module_add_graph(module, NULL))
        return QM_OK;
    qm_module_release(module);
    *out = NULL;
    return QM_NOMEM(err);
}

void qm_module_release(qm_module *module)
{
    if (!module || atomic_fetch_sub(&module->references, 1) > 1)
        return;
    for (qm_graph *graph = module->graph; graph; graph = graph->next) {
        for (qm_value *value = graph->values; value; value = value->next)
            if (value->owns_data)
                free(value->tensor.data);
        free(graph->inputs.items);
        free(graph->outputs.items);
    }
    for (size_t i = 0; i < module->files.count; i++)
        qm_file_unmap(&module->files.items[i].bytes);
    free(module->files.items);
    qm_map_free(&module->names);
    qm_arena_free(&module->arena);
    qm_module_release(module->origin);
    free(module);
}

void qm_module_page_out(const qm_module *module, const qm_tensor *constant)
{
    for (; module; module = module->origin)
        for (size_t i = 0; i < module->files.count; i++) {
            const qm_bytes file = module->files.items[i].bytes;
            if ((uintptr_t)constant->data - (uintptr_t)file.data < file.size)
                qm_file_release((qm_bytes){constant->data, qm_tensor_bytes(constant)});
        }
}
