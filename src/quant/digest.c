#include "quant/digest.h"

/* Each step is a bijection of the digest, so a change to one word always shows. */
static uint64_t add_word(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return digest ^ digest >> 29;
}

uint64_t qm_digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof digest) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)bytes + at, QM_MIN(size - at, sizeof word));
        digest = add_word(digest, word);
    }
    return add_word(digest, size);
}

static uint64_t add_text(uint64_t digest, const char *text)
{
    return qm_digest_bytes(digest, text, strlen(text));
}

static uint64_t add_tensor(uint64_t digest, const qm_tensor *tensor)
{
    digest = qm_digest_bytes(digest, tensor->shape.dims,
                             (size_t)tensor->shape.rank * sizeof *tensor->shape.dims);
    return qm_digest_bytes(digest, tensor->data, qm_tensor_bytes(tensor));
}

static uint64_t add_attribute(uint64_t digest, const qm_attr *attr)
{
    digest = add_text(digest, attr->name);
    if (attr->floats)
        digest = qm_digest_bytes(digest, attr->floats, attr->count * sizeof *attr->floats);
    if (attr->ints)
        digest = qm_digest_bytes(digest, attr->ints, attr->count * sizeof *attr->ints);
    for (size_t i = 0; attr->strings && i < attr->count; i++)
        digest = add_text(digest, attr->strings[i]);
    return attr->tensor ? add_tensor(digest, attr->tensor) : digest;
}

static uint64_t add_node(uint64_t digest, const qm_node *node)
{
    digest = add_text(digest, node->op);
    for (const qm_attr *attr = node->attrs; attr; attr = attr->next)
        digest = add_attribute(digest, attr);
    for (size_t i = 0; i < node->input_count; i++) {
        const qm_value *input = qm_node_input(node, i);
        digest = qm_value_constant(input) ? add_tensor(digest, &input->tensor)
                                          : add_text(digest, input ? input->name : "");
    }
    for (size_t i = 0; i < node->output_count; i++)
        digest = add_text(digest, node->outputs[i] ? node->outputs[i]->name : "");
    return digest;
}

uint64_t qm_digest_module(const qm_module *module)
{
    uint64_t digest = 0;
    for (const qm_graph *graph = module->graph; graph; graph = graph->next)
        QM_EACH_NODE (node, graph)
            digest = add_node(digest, node);
    return digest;
}

uint64_t qm_digest_settings(const qm_quantize_options *options)
{
    /* The text of a built-in target is the release's. */
    const qm_target *target = options->target;
    const uint64_t digest =
        add_word(add_text(0, target->file_count > 0 ? target->info.yaml : target->info.name),
                 options->policy);
    const qm_recipe *recipe = options->recipe;
    return recipe ? qm_digest_bytes(digest, recipe->text.data, recipe->text.size) : digest;
}

static uint64_t add_format(uint64_t digest, const qm_format *format)
{
    return add_word(add_word(digest, format->dtype), format->per_channel);
}

uint64_t qm_digest_sites(const qm_dispatch *dispatch)
{
    uint64_t digest = 0;
    QM_EACH_NODE (node, dispatch->graph) {
        const qm_unit *unit = qm_unit_ending_in(dispatch, node);
        if (!unit)
            continue;
        digest = add_text(digest, node->outputs[0]->name);
        digest = add_word(add_word(digest, unit->node_count), unit->offer->output);
        digest = add_format(add_format(digest, &unit->config.input), &unit->config.output);
    }
    return digest;
}
