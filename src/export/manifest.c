#include "export/manifest.h"

enum { MANIFEST_VERSION = 1 };

static json_t *describe_shape(const qm_shape *shape)
{
    json_t *dims = shape->rank == QM_UNKNOWN ? json_null() : json_array();
    for (int i = 0; i < shape->rank; i++)
        dims = qm_json_append(dims, shape->dims[i] == QM_UNKNOWN ? json_null()
                                                                 : json_integer(shape->dims[i]));
    return dims;
}

/* `twins` are the same ports in the vendor's files, or NULL. */
static json_t *describe_ports(const qm_value_list *ports, const qm_value_list *twins)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ports->count; i++) {
        const qm_value *port = ports->items[i];
        const char *alias = twins ? twins->items[i]->name : port->name;
        list = qm_json_append(list, json_pack("{ss ss* ss so}", "name", port->name, "alias",
                                              qm_same(alias, port->name) ? NULL : alias, "dtype",
                                              qm_dtype_name(port->tensor.dtype), "shape",
                                              describe_shape(&port->tensor.shape)));
    }
    return list;
}

json_t *qm_manifest_part(const qm_export_job *job, const qm_part_report *part)
{
    const qm_graph *graph = job->qdq->graph, *floats = job->floats.graph;
    json_t *files = json_object();
    for (size_t i = 0; i < job->file_count; i++)
        files = qm_json_put(files, job->files[i].role, json_string(job->files[i].name));
    return json_pack("{ss? ss so so so}", "platform", part->platform[0] ? part->platform : NULL,
                     "format", part->format, "files", files, "inputs",
                     describe_ports(&graph->inputs, floats ? &floats->inputs : NULL), "outputs",
                     describe_ports(&graph->outputs, floats ? &floats->outputs : NULL));
}

json_t *qm_manifest(const qm_graph *whole, json_t *parts)
{
    return json_pack("{si so so so}", "version", MANIFEST_VERSION, "inputs",
                     describe_ports(&whole->inputs, NULL), "outputs",
                     describe_ports(&whole->outputs, NULL), "parts", parts);
}
