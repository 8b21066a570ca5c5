/* protobuf-c's structs have no const, hence the casts; packing changes nothing. */
#include <stdlib.h>

#include "graph/attr.h"
#include "onnx/metadata.h"
#include "onnx/onnx.h"
#include "onnx/packing.h"
#include "onnx/sink.h"

/* Smaller constants, such as shapes, stay in the model, where shape inference can see them. */
enum { SMALLEST_EXTERNAL = 1024 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_VALUE_INFO = 13 };
enum { MODEL_OPSET = 8, MODEL_PROPERTY = 14, TENSOR_EXTERNAL_DATA = 13 };

static void put_graph(qm_sink *sink, const void *object);

static char *name_of(const qm_value *value)
{
    while (value && value->kind == QM_VALUE_CAPTURE)
        value = value->graph->owner->operands[value->operand].value;
    return (char *)(value ? value->name : "");
}

static void put_property(qm_sink *sink, const void *object)
{
    const qm_property *property = object;
    QmPb__Property fields = QM_PB__PROPERTY__INIT;
    fields.key = (char *)property->key;
    fields.value = (char *)property->value;
    qm_put_fields(sink, &fields.base, NULL);
}

static void put_external_data(qm_sink *sink, const void *bytes, size_t size)
{
    char offset[24], length[24];
    (void)snprintf(offset, sizeof offset, "%zu", qm_put_external(sink, bytes, size));
    (void)snprintf(length, sizeof length, "%zu", size);
    const qm_property entries[] = {
        {"location", sink->data_name}, {"offset", offset}, {"length", length}};
    for (size_t i = 0; i < QM_COUNT(entries); i++)
        qm_put_nested(sink, TENSOR_EXTERNAL_DATA, put_property, &entries[i]);
}

static void put_contents(qm_sink *sink, const qm_tensor *tensor, bool external)
{
    const size_t size = qm_stored_bytes(tensor);
    uint8_t *packed = NULL;
    /* A sink that only counts never reads the bytes. */
    if (qm_is_packed(tensor->dtype) && !qm_only_counts(&sink->model)) {
        packed = qm_alloc_aligned(size);
        if (!packed) {
            sink->out_of_memory = true;
            return;
        }
        qm_pack(packed, tensor);
    }
    if (external)
        put_external_data(sink, packed ? packed : tensor->data, size);
    else
        qm_put_bytes(sink, QM_TENSOR_RAW_DATA, packed ? packed : tensor->data, size);
    free(packed);
}

static void put_constant(qm_sink *sink, const void *object)
{
    const qm_value *value = object;
    const qm_tensor *tensor = &value->tensor;
    const bool external = sink->data_name && qm_tensor_bytes(tensor) >= SMALLEST_EXTERNAL;
    QmPb__Tensor fields = QM_PB__TENSOR__INIT;
    fields.name = (char *)value->name;
    fields.n_dims = (size_t)tensor->shape.rank;
    fields.dims = (int64_t *)tensor->shape.dims;
    fields.has_data_type = true;
    fields.data_type = (int32_t)tensor->dtype;
    fields.has_data_location = external;
    fields.data_location = QM_DATA_LOCATION_EXTERNAL;
    qm_put_fields(sink, &fields.base, value->unknown_fields);
    put_contents(sink, tensor, external);
}

static void put_attribute(qm_sink *sink, const void *object)
{
    const qm_attr *attr = object;
    QmPb__Attribute fields = QM_PB__ATTRIBUTE__INIT;
    fields.name = (char *)attr->name;
    fields.has_type = true;
    fields.type = (int32_t)attr->type;
    fields.has_f = attr->type == QM_ATTR_FLOAT;
    fields.f = fields.has_f ? attr->floats[0] : 0;
    fields.has_i = attr->type == QM_ATTR_INT;
    fields.i = fields.has_i ? attr->ints[0] : 0;
    fields.s = attr->type == QM_ATTR_STRING ? (char *)attr->strings[0] : NULL;
    fields.n_floats = attr->type == QM_ATTR_FLOATS ? attr->count : 0;
    fields.floats = (float *)attr->floats;
    fields.n_ints = attr->type == QM_ATTR_INTS ? attr->count : 0;
    fields.ints = (int64_t *)attr->ints;
    fields.n_strings = attr->type == QM_ATTR_STRINGS ? attr->count : 0;
    fields.strings = (char **)attr->strings;
    qm_put_fields(sink, &fields.base, attr->unknown_fields);
    if (attr->tensor)
        qm_put_nested(sink, QM_ATTRIBUTE_TENSOR, put_constant,
                      &(qm_value){.tensor = *attr->tensor});
    if (attr->graph)
        qm_put_nested(sink, QM_ATTRIBUTE_GRAPH, put_graph, attr->graph);
}

static void put_node(qm_sink *sink, const void *object)
{
    const qm_node *node = object;
    char **names = calloc(node->input_count + node->output_count + 1, sizeof *names);
    if (!names) {
        sink->out_of_memory = true;
        return;
    }
    QmPb__Node fields = QM_PB__NODE__INIT;
    fields.input = names;
    fields.output = names + node->input_count;
    for (; fields.n_input < node->input_count; fields.n_input++)
        fields.input[fields.n_input] = name_of(node->operands[fields.n_input].value);
    for (; fields.n_output < node->output_count; fields.n_output++)
        fields.output[fields.n_output] = name_of(node->outputs[fields.n_output]);
    fields.name = node->name[0] ? (char *)node->name : NULL;
    fields.domain = node->domain[0] ? (char *)node->domain : NULL;
    fields.op_type = (char *)node->op + (fields.domain ? strlen(node->domain) + 1 : 0);
    qm_put_fields(sink, &fields.base, node->unknown_fields);
    free(names);
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        qm_put_nested(sink, QM_NODE_ATTRIBUTE, put_attribute, attr);
}

static void fix_dimensions(QmPb__Shape *declared, const qm_shape *shape)
{
    for (int i = 0; i < shape->rank && (size_t)i < declared->n_dim; i++) {
        if (shape->dims[i] == QM_UNKNOWN)
            continue;
        declared->dim[i]->has_dim_value = true;
        declared->dim[i]->dim_value = shape->dims[i];
        declared->dim[i]->dim_param = NULL;
    }
}

/* The declaration as it was read, with any dimensions of an input that have been fixed since, and
 * the type of an input or output that has become codes. */
static void put_declaration(qm_sink *sink, const void *object)
{
    const qm_value *value = object;
    qm_arena arena = {0};
    qm_status status;
    QmPb__ValueInfo *info = qm_wire_decode(&qm_pb__value_info__descriptor, value->declaration, 0,
                                           &arena, &status, NULL);
    if (info) {
        QmPb__TensorType *type = info->type ? info->type->tensor_type : NULL;
        if (value->kind == QM_VALUE_INPUT && type && type->shape)
            fix_dimensions(type->shape, &value->tensor.shape);
        if (type && (value->tensor.dtype == QM_INT8 || value->tensor.dtype == QM_UINT8))
            type->elem_type = (int32_t)value->tensor.dtype;
        info->name = name_of(value);
        qm_put_fields(sink, &info->base, NULL);
    }
    sink->out_of_memory |= !info;
    qm_arena_free(&arena);
}

static void put_graph(qm_sink *sink, const void *object)
{
    const qm_graph *graph = object;
    QmPb__Graph fields = QM_PB__GRAPH__INIT;
    fields.name = (char *)graph->name;
    qm_put_fields(sink, &fields.base, graph->unknown_fields);
    QM_EACH_NODE (node, graph)
        qm_put_nested(sink, QM_GRAPH_NODE, put_node, node);
    for (size_t i = 0; i < graph->inputs.count; i++)
        qm_put_nested(sink, GRAPH_INPUT, put_declaration, graph->inputs.items[i]);
    for (size_t i = 0; i < graph->outputs.count; i++)
        qm_put_nested(sink, GRAPH_OUTPUT, put_declaration, graph->outputs.items[i]);
    for (const qm_value *value = graph->values; value; value = value->next) {
        if (value->kind == QM_VALUE_CONSTANT)
            qm_put_nested(sink, QM_GRAPH_INITIALIZER, put_constant, value);
        else if (value->producer && value->declaration.size && !value->is_output)
            qm_put_nested(sink, GRAPH_VALUE_INFO, put_declaration, value);
    }
}

static void put_opset(qm_sink *sink, const void *object)
{
    const qm_opset *opset = object;
    QmPb__Opset fields = QM_PB__OPSET__INIT;
    fields.domain = (char *)opset->domain;
    fields.has_version = true;
    fields.version = opset->version;
    qm_put_fields(sink, &fields.base, NULL);
}

static void put_model(qm_sink *sink, const qm_module *module)
{
    QmPb__Model fields = QM_PB__MODEL__INIT;
    fields.has_ir_version = true;
    fields.ir_version = module->ir_version;
    fields.producer_name = "qmill";
    fields.producer_version = QM_VERSION;
    qm_put_fields(sink, &fields.base, module->unknown_fields);

    qm_arena arena = {0};
    size_t count = 0;
    const qm_property *properties = qm_metadata_list(module, &arena, &count);
    sink->out_of_memory |= !properties;
    for (size_t i = 0; properties && i < count; i++)
        qm_put_nested(sink, MODEL_PROPERTY, put_property, &properties[i]);
    qm_arena_free(&arena);

    if (module->opset)
        qm_put_nested(sink, MODEL_OPSET, put_opset, &(qm_opset){"", module->opset});
    for (size_t i = 0; i < module->other_opset_count; i++)
        qm_put_nested(sink, MODEL_OPSET, put_opset, &module->other_opsets[i]);
    /* The graph goes last, so that a file cut at any byte is seen to be cut. */
    qm_put_nested(sink, QM_MODEL_GRAPH, put_graph, module->graph);
}

qm_status qm_onnx_size(const qm_module *module, size_t *size, qm_error *err)
{
    qm_sink counter = qm_sink_make(NULL, NULL, NULL);
    put_model(&counter, module);
    *size = counter.model.size;
    return counter.out_of_memory ? QM_NOMEM(err) : QM_OK;
}

qm_status qm_onnx_serialize(const qm_module *module, void *buffer, size_t size, qm_error *err)
{
    qm_sink sink = qm_sink_make(NULL, NULL, NULL);
    sink.model = (qm_outlet){.memory = buffer, .capacity = size};
    put_model(&sink, module);
    return sink.out_of_memory ? QM_NOMEM(err) : QM_OK;
}

static qm_status fill(const qm_module *module, FILE *model, FILE *data, const char *data_path,
                      qm_error *err)
{
    qm_sink sink = qm_sink_make(model, data, data_path ? qm_path_name(data_path) : NULL);
    put_model(&sink, module);
    return sink.out_of_memory ? QM_NOMEM(err) : QM_OK;
}

/* Two files cannot be replaced in one step, and an earlier model must never meet the new data. So
 * it first gives way to a bridge: the new model, with its data under a second name. */
typedef struct {
    qm_draft model, data, twin, bridge;
} drafts;

static qm_status build_bridge(const qm_module *module, drafts *d, qm_error *err)
{
    QM_TRY(qm_draft_twin(&d->data, &d->twin, err));
    const qm_draft *data = d->twin.draft_path[0] ? &d->twin : &d->data;
    QM_TRY(qm_draft_open(&d->bridge, d->model.path, err));
    QM_TRY(fill(module, d->bridge.stream, NULL, data->draft_path, err));
    return qm_draft_finish(&d->bridge, err);
}

static qm_status commit_pair(drafts *d, qm_error *err)
{
    QM_TRY(qm_draft_commit(&d->data, err));
    return qm_draft_commit(&d->model, err);
}

static qm_status write_pair(const qm_module *module, drafts *d, const char *data_path,
                            qm_error *err)
{
    struct stat info;
    const bool replaces = qm_os_stat(d->model.path, &info) && qm_os_stat(data_path, &info);
    QM_TRY(qm_draft_open(&d->data, data_path, err));
    QM_TRY(fill(module, d->model.stream, d->data.stream, data_path, err));
    QM_TRY(qm_draft_finish(&d->data, err));
    if (replaces)
        QM_TRY(build_bridge(module, d, err));
    QM_TRY(qm_draft_finish(&d->model, err));
    if (replaces)
        QM_TRY(qm_draft_commit(&d->bridge, err));
    const qm_status status = commit_pair(d, err);
    if (status != QM_OK && replaces)
        qm_draft_keep(&d->twin); /* the bridge stays, and reads it */
    return status;
}

static qm_status write_drafts(const qm_module *module, const char *path, const char *data_path,
                              drafts *d, qm_error *err)
{
    QM_TRY(qm_draft_open(&d->model, path, err));
    if (data_path)
        return write_pair(module, d, data_path, err);
    QM_TRY(fill(module, d->model.stream, NULL, NULL, err));
    return qm_draft_commit(&d->model, err);
}

qm_status qm_onnx_write(const qm_module *module, const char *path, bool external_data,
                        qm_error *err)
{
    size_t size;
    QM_TRY(qm_onnx_size(module, &size, err));
    qm_arena arena = {0};
    const char *data_path = NULL;
    if (external_data || size > INT32_MAX) {
        data_path = qm_arena_printf(&arena, "%s.data", path);
        if (!data_path)
            return QM_NOMEM(err);
    }
    drafts d = {0};
    const qm_status status = write_drafts(module, path, data_path, &d, err);
    qm_draft_close(&d.bridge);
    qm_draft_close(&d.twin);
    qm_draft_close(&d.data);
    qm_draft_close(&d.model);
    qm_arena_free(&arena);
    return status;
}
