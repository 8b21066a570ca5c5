#include "export/capacity.h"

static const char *objection(const qm_encoding *encoding, const qm_capacity *capacity, bool stored)
{
    if (!capacity->any_width && qm_dtype_bits(encoding->dtype) != 8)
        return "has codes of another width than 8 bits";
    if ((stored ? capacity->symmetric_weights : capacity->symmetric_activations) &&
        !qm_is_symmetric(encoding))
        return "has a zero point off the middle of its codes";
    if (capacity->one_weight_scale && encoding->count > 1)
        return "has a scale for each channel";
    return NULL;
}

static qm_status check_tensor(const qm_float_model *model, const qm_capacity *capacity,
                              const qm_value *value, qm_error *err)
{
    const qm_encoding *encoding = qm_encoding_of(model, value);
    const char *fault = encoding ? objection(encoding, capacity, qm_value_constant(value)) : NULL;
    return fault ? QM_FAIL(err, QM_ERR_UNSUPPORTED, "tensor '%s' %s", value->name, fault) : QM_OK;
}

static qm_status check_node(const qm_float_model *model, const qm_capacity *capacity,
                            const qm_node *node, qm_error *err)
{
    const qm_op *op = node->definition;
    for (size_t i = 0; i < node->operand_count; i++) {
        const qm_value *operand = node->operands[i].value;
        const qm_encoding *encoding = qm_encoding_of(model, operand);
        QM_TRY(check_tensor(model, capacity, operand, err));
        if (encoding && encoding->count > 1 && i == 1 && op->weight_axis &&
            encoding->axis != op->weight_axis(node))
            return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                           "the scales of '%s' do not follow its output channels", operand->name);
    }
    for (size_t i = 0; i < node->output_count; i++)
        QM_TRY(check_tensor(model, capacity, node->outputs[i], err));
    return QM_OK;
}

qm_status qm_require_capacity(const qm_float_model *model, const qm_capacity *capacity,
                              qm_error *err)
{
    QM_EACH_NODE (node, model->graph)
        QM_TRY(qm_node_locate(node, check_node(model, capacity, node, err), err));
    return QM_OK;
}
