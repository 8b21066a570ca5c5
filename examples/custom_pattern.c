/* Quantizes a model with a custom pattern that folds a skip connection into the convolution beside
 * it: Conv(x, W) + x is Conv(x, W + I), which is one integer step instead of two.
 *
 *     custom_pattern MODEL.onnx SAMPLES.npy OUT.onnx */
#include <qmill/patterns.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TAPS = 3 * 3, CENTRE = TAPS / 2 };

static bool all_are_one(const qm_node_info *node, const char *name, bool if_absent)
{
    for (size_t i = 0; i < node->attribute_count; i++) {
        const qm_attribute *attribute = &node->attributes[i];
        if (strcmp(attribute->name, name) != 0 || !attribute->ints)
            continue;
        size_t ones = 0;
        while (ones < attribute->count && attribute->ints[ones] == 1)
            ones++;
        return ones == attribute->count;
    }
    return if_absent;
}

/* Whether the centre of the kernel sees the very element that the Add brings back. */
static bool is_skip(const qm_node_info *add, const qm_node_info *conv, const qm_shape *kernel)
{
    const char *x = conv->inputs[0];
    return (strcmp(add->inputs[0], x) == 0 || strcmp(add->inputs[1], x) == 0) &&
           kernel->rank == 4 && kernel->dims[0] == kernel->dims[1] && kernel->dims[2] == 3 &&
           kernel->dims[3] == 3 && all_are_one(conv, "pads", false) &&
           all_are_one(conv, "strides", true) && all_are_one(conv, "dilations", true) &&
           all_are_one(conv, "group", true);
}

static qm_status replace(qm_group *group, const qm_tensor *weights, qm_error *err)
{
    const qm_node_info *add = qm_group_node(group, 0), *conv = qm_group_node(group, 1);
    const char *inputs[] = {conv->inputs[0], "weights_with_skip",
                            conv->input_count > 2 ? conv->inputs[2] : ""};
    qm_node_info folded = *conv;
    folded.inputs = inputs;
    folded.outputs = add->outputs;
    const qm_number_format codes = {sizeof codes, .dtype = QM_UINT8},
                           sums = {sizeof sums, .dtype = QM_INT32},
                           filters = {
                               sizeof filters,      QM_INT8,           -127, 127, .symmetric = true,
                               .per_channel = true, .safe_pairs = true};
    const qm_group_plan plan = {
        .size = sizeof plan,
        .input = &codes,
        .weight = &filters,
        .bias = &sums,
        .output = &codes,
        .nodes = &folded,
        .node_count = 1,
        .constants = &(qm_constant){inputs[1], *weights},
        .constant_count = 1,
    };
    return qm_group_accept(group, &plan, err);
}

static qm_status fold_skip(void *user, qm_group *group, qm_error *err)
{
    const qm_node_info *add = qm_group_node(group, 0), *conv = qm_group_node(group, 1);
    const qm_value_info *old;
    qm_status status = qm_group_value(group, conv->inputs[1], &old, err);
    if (status != QM_OK || !is_skip(add, conv, &old->tensor.shape))
        return status; /* with QM_OK this declines, and the target's patterns take the nodes */

    const size_t channels = (size_t)old->tensor.shape.dims[0];
    const size_t bytes = channels * channels * TAPS * sizeof(float);
    float *weights = malloc(bytes);
    if (!weights)
        return QM_ERR_NOMEM;
    memcpy(weights, old->tensor.data, bytes);
    for (size_t c = 0; c < channels; c++)
        weights[(c * channels + c) * TAPS + CENTRE] += 1;
    status = replace(group, &(qm_tensor){QM_FLOAT32, old->tensor.shape, weights}, err);
    free(weights);
    ++*(int *)user;
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        (void)fputs("usage: custom_pattern MODEL.onnx SAMPLES.npy OUT.onnx\n", stderr);
        return 2;
    }
    int folded = 0;
    const qm_custom_pattern pattern = {"Add(Conv(*, const), *)", fold_skip, &folded};
    qm_pattern_scope *scope = NULL;
    qm_model *model = NULL, *quantized = NULL;
    qm_data *samples = NULL;
    qm_error err;
    const bool done =
        qm_pattern_scope_create(NULL, &pattern, 1, &scope, &err) == QM_OK &&
        qm_model_load(argv[1], &model, &err) == QM_OK &&
        qm_data_open(argv[2], model, NULL, &samples, &err) == QM_OK &&
        qm_quantize(model, samples,
                    &(qm_quantize_options){.size = sizeof(qm_quantize_options), .patterns = scope},
                    &quantized, NULL, &err) == QM_OK &&
        qm_model_save(quantized, argv[3], NULL, &err) == QM_OK;
    if (done)
        printf("skip connections folded: %d\n", folded);
    else
        (void)fprintf(stderr, "%s\n", err.message);
    qm_model_free(quantized);
    qm_data_free(samples);
    qm_model_free(model);
    qm_pattern_scope_free(scope);
    return done ? 0 : 1;
}
