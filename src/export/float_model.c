#include "export/float_model.h"

#include <math.h>
#include <stdlib.h>

#include "export/clamps.h"
#include "export/glue.h"
#include "export/names.h"
#include "graph/edit.h"
#include "passes/passes.h"

#define REFUSE(err, ...) QM_FAIL(err, QM_ERR_UNSUPPORTED, __VA_ARGS__)

const qm_encoding *qm_encoding_of(const qm_float_model *model, const qm_value *value)
{
    return value && value->id < model->encodings.count ? model->encodings.items[value->id] : NULL;
}

const qm_encoding *qm_weight_encoding(const qm_float_model *model, const qm_value *value)
{
    return qm_value_constant(value) ? qm_encoding_of(model, value) : NULL;
}

const qm_encoding *qm_activation_encoding(const qm_float_model *model, const qm_value *value)
{
    return qm_value_constant(value) ? NULL : qm_encoding_of(model, value);
}

void qm_set_encoding(qm_float_model *model, const qm_value *value, const qm_encoding *encoding)
{
    bool *failed = &model->module->out_of_memory;
    while (value && !*failed && model->encodings.count <= value->id)
        *failed = !QM_PUSH(model->encodings, NULL);
    if (value && !*failed)
        model->encodings.items[value->id] = encoding;
}

/* Whether two tensors of one map each have the same codes. */
static bool same_encoding(const qm_encoding *a, const qm_encoding *b)
{
    return a->dtype == b->dtype && a->maps->scale == b->maps->scale &&
           a->maps->zero_point == b->maps->zero_point;
}

bool qm_is_symmetric(const qm_encoding *encoding)
{
    for (size_t i = 0; i < encoding->count; i++)
        if (qm_signed_code(encoding, encoding->maps[i].zero_point) != 0)
            return false;
    return true;
}

static qm_status read_encoding(const qm_node *decoder, qm_encoding **out, qm_error *err)
{
    const qm_tensor *codes = &qm_node_input(decoder, 0)->tensor;
    const qm_value *scale = qm_node_input(decoder, 1), *zero_point = qm_node_input(decoder, 2);
    if (qm_dtype_is_float(codes->dtype) || qm_dtype_bits(codes->dtype) > 16)
        return REFUSE(err, "its codes are %s", qm_dtype_name(codes->dtype));
    if (!qm_value_constant(scale) || (zero_point && !qm_value_constant(zero_point)))
        return REFUSE(err, "its scale is found at run time");
    const size_t count = qm_tensor_count(&scale->tensor);
    const int64_t named = qm_attr_int(decoder, "axis", 1);
    const int axis = (int)(named < 0 ? named + codes->shape.rank : named);
    if (count != 1 && !codes->data)
        return REFUSE(err, "it gives an activation more than one scale");
    if (count == 0 || !qm_converts_by_channel(decoder, axis, count))
        return REFUSE(err, "it needs positive float32 scales, for the tensor or for each channel");

    qm_module *module = decoder->graph->module;
    qm_affine *maps = qm_module_alloc(module, count, sizeof *maps);
    *out = qm_module_alloc(module, 1, sizeof **out);
    if (!maps || !*out)
        return QM_NOMEM(err);
    for (size_t i = 0; i < count; i++)
        maps[i] =
            (qm_affine){(float)qm_of_channel(scale, i), (int32_t)qm_of_channel(zero_point, i)};
    const qm_format all = qm_format_of(codes->dtype);
    **out = (qm_encoding){codes->dtype, all.min, all.max, maps, count, axis, false};
    return QM_OK;
}

/* ---- Activations ---- */

/* Formats know the range of -127 to 127. A Clip to fewer codes stays in the graph. */
static qm_node *absorb_narrowing(qm_node *encoder, qm_encoding *encoding)
{
    qm_node *clip = qm_node_input(encoder, 0)->producer;
    float low, high;
    if (!qm_is_narrowing(clip) || !qm_clamp_bounds(clip, &low, &high) ||
        low != qm_decode(encoding->min + 1, *encoding->maps) ||
        high != qm_decode(encoding->max, *encoding->maps))
        return encoder;
    encoding->min++;
    return clip;
}

static void take_place(qm_value *value, qm_value *old)
{
    qm_node *producer = old->producer;
    qm_value_replace_uses(old, value);
    for (size_t i = 0; i < producer->output_count; i++)
        if (producer->outputs[i] == old)
            qm_node_set_output(producer, i, value);
}

/* Makes one tensor of the two at the ends of a pair, unless both need a name or a scale. */
static void join(qm_float_model *model, qm_node *decoder, qm_value *exact,
                 const qm_encoding *encoding)
{
    qm_value *rounded = decoder->outputs[0], *kept = rounded;
    const qm_encoding *earlier = qm_encoding_of(model, exact);
    const bool is_port = !exact->producer || exact->is_output;
    /* The quantizer leaves the original name on the rounded side, and extends it for the other. */
    const bool was_made_up = strncmp(exact->name, rounded->name, strlen(rounded->name)) == 0;
    if ((earlier && !same_encoding(earlier, encoding)) || (is_port && rounded->is_output) ||
        (encoding->optional && model->keeps_apart)) {
        qm_graph_add_node(model->graph, decoder, "Identity", QM_INPUTS(exact), rounded);
    } else if (!is_port && (rounded->is_output || was_made_up)) {
        take_place(rounded, exact);
    } else {
        qm_value_replace_uses(rounded, exact);
        kept = exact;
    }
    qm_node_remove(decoder);
    qm_set_encoding(model, kept, encoding);
}

static qm_status fold_pair(qm_float_model *model, qm_node *decoder, qm_error *err)
{
    qm_encoding *encoding;
    QM_TRY(read_encoding(decoder, &encoding, err));
    qm_node *encoder = qm_encoder_before(decoder);
    if (!encoder)
        return REFUSE(err, "its codes do not come from a QuantizeLinear of the same scale, as in "
                           "a model with integer inputs");
    qm_node *first = absorb_narrowing(encoder, encoding);
    qm_value *exact = qm_node_input(first, 0);
    encoding->optional = !qm_value_sole_reader(exact);
    join(model, decoder, exact, encoding);
    if (qm_value_use_count(encoder->outputs[0]) > 0)
        return QM_OK;
    qm_node_remove(encoder);
    if (first != encoder)
        qm_node_remove(first);
    return QM_OK;
}

/* ---- Weights ---- */

static void restore_name(qm_value *weight)
{
    qm_module *module = weight->graph->module;
    const char *suffix = strstr(weight->name, "_dequantized");
    char *stem = suffix ? qm_module_alloc(module, (size_t)(suffix - weight->name) + 1, 1) : NULL;
    if (!stem)
        return;
    memcpy(stem, weight->name, (size_t)(suffix - weight->name));
    if (stem[0] && !qm_map_get(&module->names, stem))
        qm_set_name(weight, stem);
}

/* Folding the constants then computes the numbers. */
static qm_status note_weight(qm_float_model *model, const qm_node *decoder, qm_error *err)
{
    qm_encoding *encoding = NULL;
    if (qm_node_input(decoder, 0)->tensor.dtype != QM_INT32)
        QM_TRY(read_encoding(decoder, &encoding, err));
    qm_set_encoding(model, decoder->outputs[0], encoding);
    if (!decoder->outputs[0]->is_output)
        restore_name(decoder->outputs[0]);
    return QM_OK;
}

static qm_status fold_decoder(qm_float_model *model, qm_node *node, qm_error *err)
{
    return qm_value_constant(qm_node_input(node, 0)) ? note_weight(model, node, err)
                                                     : fold_pair(model, node, err);
}

/* ---- The whole ---- */

static qm_status require_float(const qm_node *node, qm_error *err)
{
    if (qm_node_is(node, "QuantizeLinear") && node->outputs[0]->is_output)
        return REFUSE(err, "it makes an integer output, and converters take float ones");
    if (qm_node_is(node, "QuantizeLinear") || qm_node_is(node, "DequantizeLinear"))
        return REFUSE(err, "it is not one of a pair in the main graph");
    return qm_require_standard(node, err);
}

static qm_status strip(qm_float_model *model, qm_error *err)
{
    qm_drop_guards(model->graph);
    QM_EACH_NODE (node, model->graph)
        if (qm_node_is(node, "DequantizeLinear"))
            QM_TRY(qm_node_locate(node, fold_decoder(model, node, err), err));
    QM_TRY(qm_float_model_settle(model, err));
    QM_TRY(qm_fold_constants(model->module, true, err));
    for (const qm_graph *graph = model->graph; graph; graph = graph->next) {
        QM_EACH_NODE (node, graph) {
            QM_TRY(qm_node_locate(node, require_float(node, err), err));
            node->placement = (qm_placement){0};
        }
    }
    return QM_OK;
}

qm_status qm_float_model_open(qm_float_model *model, qm_module *qdq, qm_error *err)
{
    QM_TRY(qm_module_clone(qdq, &model->module, err));
    model->graph = model->module->graph;
    QM_TRY(qm_simplify(model->module, err));
    QM_TRY(strip(model, err));
    qm_settle_clamps(model);
    return qm_float_model_settle(model, err);
}

qm_status qm_float_model_settle(qm_float_model *model, qm_error *err)
{
    QM_TRY(qm_module_status(model->module, err));
    qm_graph_sweep(model->graph);
    return qm_ops_bind(model->module, err);
}

void qm_float_model_close(qm_float_model *model)
{
    qm_module_release(model->module);
    free(model->encodings.items);
    *model = (qm_float_model){0};
}
