#include "export/ncnn/net.h"

#include <inttypes.h>
#include <stdarg.h>

qm_ncnn_layer *qm_net_layer(qm_net *net, qm_blob blob)
{
    if (!net->model->module->out_of_memory)
        return &net->layers.items[blob.layer];
    net->spare = (qm_ncnn_layer){.type = "", .settings = ""};
    return &net->spare;
}

qm_blob qm_net_add(qm_net *net, const char *type, const qm_blob *inputs, size_t count,
                   qm_shape shape)
{
    qm_module *module = net->model->module;
    size_t *sources = qm_module_alloc(module, count, sizeof *sources);
    for (size_t i = 0; sources && i < count; i++) {
        sources[i] = inputs[i].layer;
        qm_net_layer(net, inputs[i])->reader_count++;
    }
    const qm_blob blob = {net->layers.count, shape};
    const qm_ncnn_layer layer = {type, .settings = "", .inputs = sources, .input_count = count};
    module->out_of_memory |= !QM_PUSH(net->layers, layer);
    return blob;
}

void qm_net_set(qm_net *net, qm_blob blob, const char *format, ...)
{
    char words[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    qm_module *module = net->model->module;
    qm_ncnn_layer *layer = qm_net_layer(net, blob);
    layer->settings = qm_arena_printf(&module->arena, "%s%s", layer->settings, words);
    module->out_of_memory |= !layer->settings;
}

qm_blob qm_net_apply(qm_net *net, const char *type, qm_blob input, const char *settings)
{
    const qm_blob result = qm_net_add(net, type, &input, 1, input.shape);
    if (settings)
        qm_net_set(net, result, "%s", settings);
    return result;
}

void qm_net_store(qm_net *net, qm_blob blob, const float *numbers, size_t count)
{
    qm_ncnn_layer *layer = qm_net_layer(net, blob);
    layer->arrays[layer->array_count++] = (qm_ncnn_array){numbers, count};
}

void qm_net_set_shape(qm_net *net, qm_blob blob)
{
    enum { WIDTH = 0, HEIGHT = 1, CHANNELS = 2, DEPTH = 11 };
    const int rank = blob.shape.rank;
    const int ids[QM_BLOB_RANK] = {WIDTH, HEIGHT, rank == QM_BLOB_RANK ? DEPTH : CHANNELS,
                                   CHANNELS};
    for (int i = 0; i < rank && i < QM_BLOB_RANK; i++)
        qm_net_set(net, blob, " %d=%" PRId64, ids[i], blob.shape.dims[rank - 1 - i]);
}

qm_blob qm_net_reshape(qm_net *net, qm_blob blob, qm_shape shape)
{
    if (qm_shape_equal(&blob.shape, &shape))
        return blob;
    const qm_blob result = qm_net_add(net, "Reshape", &blob, 1, shape);
    qm_net_set_shape(net, result);
    return result;
}

qm_blob qm_net_read(qm_net *net, size_t input, qm_shape shape)
{
    const qm_value *value = qm_node_input(net->node, input);
    if (!qm_value_constant(value))
        return qm_net_reshape(net, net->blobs[value->id], shape);
    const qm_blob result = qm_net_add(net, "MemoryData", NULL, 0, shape);
    qm_net_set_shape(net, result);
    qm_net_store(net, result, value->tensor.data, qm_tensor_count(&value->tensor));
    return result;
}

qm_blob qm_net_read_any(qm_net *net, size_t input)
{
    const qm_value *value = qm_node_input(net->node, input);
    return qm_value_constant(value) ? qm_net_read(net, input, qm_blob_shape(&value->tensor.shape))
                                    : net->blobs[value->id];
}

/* An output of the model has its usual shape. It gets a blob of its own if layers read it, since
 * ncnn frees what they have read. */
void qm_net_bind(qm_net *net, const qm_value *value, qm_blob blob)
{
    if (!value)
        return;
    net->blobs[value->id] = blob;
    if (value->is_output && value->producer) {
        blob = qm_net_reshape(net, blob, qm_blob_shape(&value->tensor.shape));
        if (qm_net_layer(net, blob)->result || value->use_count > 0)
            blob = qm_net_apply(net, "Noop", blob, NULL);
    }
    qm_ncnn_layer *layer = qm_net_layer(net, blob);
    if (!layer->result)
        layer->result = value->name;
}

qm_status qm_net_yield(qm_net *net, qm_blob blob)
{
    qm_net_bind(net, net->node->outputs[0], blob);
    return QM_OK;
}

qm_shape qm_blob_shape(const qm_shape *tensor)
{
    const int first = tensor->rank > 1 && tensor->dims[0] == 1;
    const int whole = QM_MAX(first + 1, tensor->rank - (QM_BLOB_RANK - 1));
    qm_shape shape = {1, {(int64_t)qm_shape_span(tensor, 0, QM_MIN(whole, tensor->rank))}};
    for (int axis = whole; axis < tensor->rank; axis++)
        shape.dims[shape.rank++] = tensor->dims[axis];
    return shape;
}

qm_shape qm_blob_around(const qm_shape *tensor, int *axis)
{
    const int at = *axis;
    const qm_shape usual = qm_blob_shape(tensor);
    if (at > 0 && usual.rank < QM_BLOB_RANK) {
        *axis -= tensor->rank - usual.rank;
        return usual;
    }
    *axis = 1;
    return (qm_shape){3,
                      {(int64_t)qm_shape_span(tensor, 0, at), tensor->dims[at],
                       (int64_t)qm_shape_span(tensor, at + 1, tensor->rank)}};
}

qm_status qm_net_planes(const qm_net *net, qm_shape *out)
{
    const qm_shape *x = &net->call.in[0]->shape;
    if (x->rank < 2 || x->rank > 4 || x->dims[0] != 1)
        return QM_NCNN_REFUSE(net, "its input has shape %s, but must be one image or line",
                              qm_shape_text(x).text);
    *out = (qm_shape){
        3, {x->dims[1], x->rank == 4 ? x->dims[2] : 1, x->rank > 2 ? x->dims[x->rank - 1] : 1}};
    return QM_OK;
}
