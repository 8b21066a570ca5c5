/* MNN's compression parameters. Its converter applies them to convolutions alone, and finds each by
 * the name that its result has after the converter's own rewrites. */
#include "export/job.h"
#include "export/mnn/barriers.h"
#include "export/plain_convs.h"

#define REFUSE(err, ...) QM_FAIL(err, QM_ERR_UNSUPPORTED, __VA_ARGS__)

static qm_status check_layer(const qm_float_model *model, const qm_node *node, qm_error *err)
{
    const qm_value *input = qm_node_input(node, 0), *bias = qm_node_input(node, 2);
    if (!qm_node_is(node, "Conv") || qm_node_input(node, 1)->tensor.shape.rank != 4 ||
        (bias && !qm_value_constant(bias)))
        return REFUSE(err, "only a plain Gemm and a Conv of one or two dimensions can be int8");
    if (!qm_activation_encoding(model, input) || !qm_encoding_of(model, node->outputs[0]))
        return REFUSE(err, "an int8 layer needs scales for its input and its output");
    return QM_OK;
}

static json_t *describe_activation(const char *name, const qm_encoding *encoding)
{
    return json_pack("[{ss si s[f] si si si}]", "name", name, "bits", 8, "scales",
                     (double)encoding->maps->scale, "zero_point",
                     (int)qm_signed_code(encoding, encoding->maps->zero_point), "clamp_min",
                     (int)qm_signed_code(encoding, encoding->min), "clamp_max",
                     (int)qm_signed_code(encoding, encoding->max));
}

static json_t *describe_weights(const qm_value *weight, const qm_encoding *encoding)
{
    json_t *scales = json_array();
    for (size_t c = 0; c < (size_t)weight->tensor.shape.dims[0]; c++)
        scales = qm_json_append(scales, json_real(qm_channel_map(encoding, c).scale));
    return json_pack("[{ss si so si si}]", "name", weight->name, "bits", 8, "scales", scales,
                     "clamp_min", INT8_MIN, "clamp_max", INT8_MAX);
}

static json_t *describe_layer(const qm_float_model *model, const qm_node *layer, const char *result,
                              const qm_encoding *encoding)
{
    const qm_value *input = qm_node_input(layer, 0), *weight = qm_node_input(layer, 1);
    return json_pack("{so so so}", "input",
                     describe_activation(input->name, qm_encoding_of(model, input)), "weight",
                     describe_weights(weight, qm_encoding_of(model, weight)), "output",
                     describe_activation(result, encoding));
}

/* Lists the layer under the names that `result` can have. An output of the model gives its own to a
 * change of layout. */
static json_t *add_entries(json_t *list, const qm_float_model *model, const qm_node *layer,
                           const qm_value *result)
{
    const qm_encoding *own = qm_encoding_of(model, result),
                      *encoding = own ? own : qm_encoding_of(model, layer->outputs[0]);
    list = qm_json_append(list, describe_layer(model, layer, result->name, encoding));
    if (!result->is_output)
        return list;
    const char *inner = qm_arena_printf(&model->module->arena, "%s__before_tr", result->name);
    return qm_json_append(list, describe_layer(model, layer, inner, encoding));
}

static json_t *describe_layers(const qm_float_model *model)
{
    json_t *list = json_array();
    QM_EACH_NODE (node, model->graph) {
        if (!qm_has_coded_weights(model, node))
            continue;
        list = add_entries(list, model, node, node->outputs[0]);
        if (qm_mnn_clamped(node))
            list = add_entries(list, model, node, qm_mnn_clamped(node));
    }
    return list;
}

/* The converter takes a pool's missing strides as 0. */
static void spell_out_strides(qm_graph *graph)
{
    static const int64_t ones[] = {1, 1, 1};
    QM_EACH_NODE (node, graph) {
        const size_t axes = qm_attr_ints(node, "kernel_shape").count;
        if (axes > 0 && axes <= QM_COUNT(ones) && !qm_attr_find(node, "strides"))
            qm_attr_set_ints(node, "strides", ones, axes);
    }
}

qm_status qm_write_mnn(qm_export_job *job)
{
    qm_float_model *model = &job->floats;
    model->keeps_apart = true; /* else all readers would get the codes */
    QM_TRY(qm_job_open_floats(job, &(qm_capacity){.symmetric_weights = true}));
    QM_TRY(qm_make_layers_planar(model, job->err));
    QM_TRY(qm_split_groups(model, job->err));
    QM_EACH_NODE (node, model->graph)
        if (qm_has_coded_weights(model, node))
            QM_TRY(qm_node_locate(node, check_layer(model, node, job->err), job->err));
    spell_out_strides(model->graph);
    qm_mnn_add_barriers(model);
    QM_TRY(qm_job_fit_names(job, &(qm_name_rule){0}));
    QM_TRY(qm_job_write_floats(job));
    return qm_job_write_json(job, "compression", ".json",
                             json_pack("{ss s[{ss s{so}}]}", "version", "0.0.0", "algo", "type",
                                       "QUANTIZE", "quant_params", "layer",
                                       describe_layers(model)));
}
