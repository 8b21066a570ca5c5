/* Refuses what the passes and the operators take for granted. An attribute of the wrong type would
 * otherwise count as absent, and so silently give another model. */
#include <inttypes.h>

#include "ops/op.h"
#include "passes/passes.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29 };

/* In ONNX a name has the same type in every operator, but for Pad's `value` and Dropout's `seed`. A
 * space ends each name. */
static const struct {
    const char *description, *names;
} types[] = {
    [QM_ATTR_FLOAT] =
        {"a float",
         "alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma high lambd low max "
         "mean min momentum ratio scale seed softcap spatial_scale value_float "},
    [QM_ATTR_INT] =
        {"an integer",
         "K N accuracy_level align_corners allowzero antialias axis batch_axis batch_dims bits "
         "block_size blocksize ceil_mode center_point_box channels_last count_include_pad "
         "detect_negative detect_positive dilation dtype end exclude_outside exclusive fmod "
         "gather_axis group group_size ignore_index input_forget interleaved inverse is_causal k "
         "keepdims kv_num_heads largest layout left_window_size linear_before_reset "
         "noop_with_empty_axes num_groups num_heads num_outputs num_scan_inputs offset_group "
         "onesided opset output_datatype output_dtype output_height output_type output_width p "
         "periodic precision q_num_heads qk_matmul_output_mode quantize_axis radix reverse "
         "right_window_size rotary_embedding_dim sampling_ratio saturate select_last_index size "
         "sorted spatial start stash_type storage_order time_axis to training_mode transA transB "
         "upper v_num_heads value_int "},
    [QM_ATTR_STRING] =
        {"a string",
         "activation approximate auto_pad coordinate_transformation_mode direction equation "
         "keep_aspect_ratio_policy mode nearest_mode padding_mode reduction round_mode "
         "update_rule "},
    [QM_ATTR_TENSOR] = {"a tensor", "value "},
    [QM_ATTR_GRAPH] = {"a graph", "body else_branch prob_mod score_mod then_branch "},
    [QM_ATTR_FLOATS] = {"a list of floats",
                        "activation_alpha activation_beta scales value_floats "},
    [QM_ATTR_INTS] =
        {"a list of integers",
         "axes dilations ends kernel_shape output_padding output_shape pads perm pooled_shape "
         "scan_input_axes scan_input_directions scan_output_axes scan_output_directions shape "
         "split starts strides value_ints "},
    [QM_ATTR_STRINGS] = {"a list of strings", "activations "},
};

static bool is_among(const char *name, const char *names)
{
    const size_t length = strlen(name);
    for (const char *at = names; length > 0 && (at = strstr(at, name)); at++)
        if ((at == names || at[-1] == ' ') && at[length] == ' ')
            return true;
    return false;
}

static qm_status check_type(const qm_node *node, const qm_attr *attr, qm_error *err)
{
    size_t wanted = QM_ATTR_FLOAT;
    while (wanted < QM_COUNT(types) && !is_among(attr->name, types[wanted].names))
        wanted++;
    if (wanted == QM_ATTR_TENSOR && qm_node_is(node, "Pad"))
        wanted = QM_ATTR_FLOAT;
    if (strcmp(attr->name, "seed") == 0 && qm_node_is(node, "Dropout"))
        wanted = QM_ATTR_INT;
    /* Old exporters could not tell the type of an empty list. */
    if (wanted == QM_COUNT(types) || wanted == (size_t)attr->type || attr->count == 0)
        return QM_OK;
    return QM_FAIL(err, QM_ERR_FORMAT, "attribute '%s' must be %s", attr->name,
                   types[wanted].description);
}

/* The engine gives these to its own nodes, and the products share their code with Gemm. */
static bool is_foreign(const qm_node *node, const qm_attr *attr)
{
    return is_among(attr->name, "highest_code lowest_code per_token ") ||
           (is_among(attr->name, "alpha beta transA transB ") &&
            is_among(node->op, "Conv ConvInteger ConvTranspose MatMul MatMulInteger QLinearConv "
                               "QLinearMatMul "));
}

static qm_status check_node(const qm_node *node, qm_error *err)
{
    if (strncmp(node->op, "qmill.", strlen("qmill.")) == 0)
        return QM_FAIL(err, QM_ERR_FORMAT, "the operator is internal, and no file may hold it");
    if (qm_node_is(node, "Scan") && node->graph->module->opset < 9)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "its form of opset 8 is not supported");
    if (qm_has_subgraph(node) && !is_among(node->op, "If Loop Scan ai.onnx.preview.FlexAttention "))
        return QM_FAIL(err, QM_ERR_FORMAT, "the operator takes no subgraph");
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next) {
        if (is_foreign(node, attr))
            return QM_FAIL(err, QM_ERR_FORMAT, "the operator has no attribute '%s'", attr->name);
        QM_TRY(check_type(node, attr, err));
    }
    return QM_OK;
}

/* Binding refuses the others, and names them all, unless the caller has defined them. */
static bool is_known(const qm_node *node)
{
    static const char rewritten[] =
        "Scatter Upsample com.microsoft.QLinearConcat com.microsoft.QLinearLeakyRelu "
        "com.microsoft.QLinearSigmoid com.microsoft.QLinearSoftmax com.microsoft.QLinearWhere ";
    return qm_op_exists(node->op) || is_among(node->op, rewritten);
}

qm_status qm_check_form(qm_module *module, qm_error *err)
{
    /* A model that uses other domains only has no version of the default one. */
    if (module->opset != 0 && (module->opset < OLDEST_OPSET || module->opset > NEWEST_OPSET))
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "opset %" PRId64 " is not supported; convert the model to one from %d to %d",
                       module->opset, OLDEST_OPSET, NEWEST_OPSET);
    for (const qm_graph *graph = module->graph; graph; graph = graph->next)
        QM_EACH_NODE (node, graph)
            if (is_known(node))
                QM_TRY(qm_node_locate(node, check_node(node, err), err));
    return QM_OK;
}
