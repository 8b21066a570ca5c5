#include "quant/modes/choose_storage.h"

size_t qm_group_size_of(const qm_quantize_options *options)
{
    enum { DEFAULT_GROUP = 32 };
    return options->group_size ? options->group_size : DEFAULT_GROUP;
}

static qm_storage_choice choose_dynamic(const qm_config *config, bool is_table)
{
    if (!config)
        return (qm_storage_choice){0};
    qm_format format = config->weight;
    if (format.dtype == QM_INT8 && format.symmetric) {
        /* A reduced range of activations is there against saturation. ONNX has no such range at run
         * time, and safe pairs do the same. */
        format.safe_pairs |= !is_table && qm_format_bits(&config->input) < 8;
        return (qm_storage_choice){&qm_store_dynamic, format};
    }
    /* A table with zero points holds symmetric codes too. */
    format = (qm_format){QM_INT8, -INT8_MAX, INT8_MAX, true, .per_channel = format.per_channel};
    return (qm_storage_choice){is_table ? &qm_store_dynamic : NULL, format};
}

static const qm_storage *choose_weight_only(const qm_quantize_options *options,
                                            const qm_target *target, const qm_node *node, int bits)
{
    qm_weights_request request = {node->op, QM_MODE_WEIGHT_ONLY, .bits = 16, .is_float = true};
    if (options->weights == QM_WEIGHTS_FP16)
        return qm_config_for_weights(target, &request) ? &qm_store_halves : NULL;
    request = (qm_weights_request){node->op, QM_MODE_WEIGHT_ONLY, bits,
                                   .block = (int64_t)qm_group_size_of(options)};
    const bool is_table = qm_node_is(node, "Gather"),
               has_extension = is_table || qm_node_is(node, "MatMul") || qm_node_is(node, "Gemm");
    if (qm_config_for_weights(target, &request))
        return has_extension && !options->standard_ops ? &qm_store_packed : &qm_store_blocked;
    request.block = 0;
    const qm_config *config = qm_config_for_weights(target, &request);
    const bool has_rows = config && config->weight.per_channel && !config->weight.symmetric;
    return is_table && has_rows && !options->group_size ? &qm_store_rows : NULL;
}

qm_storage_choice qm_choose_storage(const qm_quantize_options *options, const qm_target *target,
                                    const qm_node *node, int bits)
{
    if (options->mode == QM_MODE_WEIGHT_ONLY)
        return (qm_storage_choice){.storage = choose_weight_only(options, target, node, bits)};
    const qm_weights_request request = {node->op, QM_MODE_DYNAMIC, .bits = bits};
    return choose_dynamic(qm_config_for_weights(target, &request), qm_node_is(node, "Gather"));
}
