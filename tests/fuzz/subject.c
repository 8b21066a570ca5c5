#include "fuzz/subject.h"

#include "api/handles.h"
#include "graph/attr.h"
#include "graph/edit.h"
#include "onnx/onnx.h"
#include "support/check.h"

#define MUST(call) FUZZ_CHECK((call) == QM_OK, "%s: %s", #call, err.message)

enum { FILE_BYTES = 1 << 20 };

static const qm_shape input_shape = {4, {1, 2, 4, 4}};

static void fill_at_random(float *values, size_t count, uint64_t seed)
{
    rng source = {seed};
    for (size_t i = 0; i < count; i++)
        values[i] = random_float(&source, -1, 1);
}

static qm_value *weights(qm_graph *graph, const char *name, qm_shape shape)
{
    qm_value *value = qm_graph_add_constant(graph, name, "", &(qm_tensor){QM_FLOAT32, shape, NULL});
    fill_at_random(value->tensor.data, qm_shape_count(&shape), (uint64_t)name[0]);
    return value;
}

/* The node goes by the name of its output. */
static qm_value *add(const char *name, const char *op, qm_value *const *inputs, size_t count)
{
    qm_graph *graph = inputs[0]->graph;
    qm_value *output = qm_graph_declare_value(graph, name);
    qm_graph_add_node(graph, NULL, op, inputs, count, output);
    return output;
}

static qm_value *add_features(qm_graph *graph, qm_value *x)
{
    qm_value *filters = weights(graph, "w", (qm_shape){4, {4, 2, 3, 3}}),
             *bias = weights(graph, "b", (qm_shape){1, {4}}),
             *factors = weights(graph, "d", (qm_shape){4, {4, 1, 1, 1}});
    qm_value *conv = add("conv", "Conv", QM_INPUTS(x, filters, bias));
    qm_attr_set_ints(conv->producer, "pads", (int64_t[]){1, 1, 1, 1}, 4);
    qm_value *relu = add("relu", "Relu", QM_INPUTS(conv));
    qm_value *depthwise = add("depthwise", "Conv", QM_INPUTS(relu, factors));
    qm_attr_set_int(depthwise->producer, "group", 4);
    qm_value *skip = add("skip", "Add", QM_INPUTS(depthwise, relu));
    qm_value *gate = add("gate", "Sigmoid", QM_INPUTS(skip));
    qm_value *joined = add("joined", "Concat", QM_INPUTS(skip, gate));
    qm_attr_set_int(joined->producer, "axis", 1);
    qm_value *pool = add("pool", "MaxPool", QM_INPUTS(joined));
    qm_attr_set_ints(pool->producer, "kernel_shape", (int64_t[]){3, 3}, 2);
    return add("flat", "Flatten", QM_INPUTS(pool));
}

static qm_value *add_scores(qm_graph *graph, qm_value *features)
{
    qm_value *first = weights(graph, "g", (qm_shape){2, {32, 4}}),
             *bias = weights(graph, "c", (qm_shape){1, {4}}),
             *second = weights(graph, "m", (qm_shape){2, {4, 5}});
    qm_value *gemm = add("gemm", "Gemm", QM_INPUTS(features, first, bias));
    qm_value *scores = add("scores", "MatMul", QM_INPUTS(gemm, second));
    scores->tensor = (qm_tensor){QM_FLOAT32, {2, {1, 5}}, NULL};
    qm_onnx_declare(scores);
    return scores;
}

static qm_model *build_network(void)
{
    qm_error err;
    qm_model *model;
    qm_module *module;
    MUST(qm_module_create("subject.onnx", &module, &err));
    module->ir_version = 10;
    module->opset = 21;
    qm_graph *graph = module->graph;
    qm_value *x = qm_graph_declare_value(graph, "x");
    x->tensor = (qm_tensor){QM_FLOAT32, input_shape, NULL};
    qm_onnx_declare(x);
    qm_graph_add_input(graph, x);
    qm_graph_add_output(graph, add_scores(graph, add_features(graph, x)));
    MUST(qm_module_status(module, &err));
    MUST(qm_model_wrap(module, &model, &err));
    return model;
}

/* Frees the model, and gives it as it is read from a file, whose bytes go to `file`. */
static qm_model *read_back(qm_model *model, uint8_t file[FILE_BYTES])
{
    qm_error err;
    size_t size;
    MUST(qm_model_to_bytes(model, file, FILE_BYTES, &size, &err));
    qm_model_free(model);
    MUST(qm_model_from_bytes(file, size, "subject.onnx", &model, &err));
    return model;
}

const qm_model *fuzz_subject(void)
{
    static uint8_t file[FILE_BYTES];
    static qm_model *model;
    if (!model)
        model = read_back(build_network(), file);
    return model;
}

qm_data *fuzz_subject_data(void)
{
    static qm_data *data;
    static float values[FUZZ_ITEMS * 2 * 4 * 4];
    if (data)
        return data;
    qm_error err;
    qm_tensor batch = {QM_FLOAT32, input_shape, values};
    batch.shape.dims[0] = FUZZ_ITEMS;
    fill_at_random(values, QM_COUNT(values), 1);
    MUST(qm_data_from_arrays(&batch, 1, fuzz_subject(), &data, &err));
    return data;
}

qm_quantize_options fuzz_quantize_options(size_t choice)
{
    static const qm_quantize_options options[] = {
        {.effort = QM_EFFORT_FAST},
        {.effort = QM_EFFORT_FAST, .policy = QM_POLICY_ALL_IN},
        {.effort = QM_EFFORT_FAST, .io = QM_INT8},
        {.effort = QM_EFFORT_FAST, .weights = QM_WEIGHTS_INT4},
        {.effort = QM_EFFORT_FAST, .mode = QM_MODE_DYNAMIC},
        {.effort = QM_EFFORT_FAST, .mode = QM_MODE_WEIGHT_ONLY, .weights = QM_WEIGHTS_INT4},
        {.effort = QM_EFFORT_DEFAULT},
    };
    qm_quantize_options chosen = options[choice % QM_COUNT(options)];
    chosen.size = sizeof chosen;
    chosen.threads = 1;
    return chosen;
}

static void run_on_zeros(const qm_model *model)
{
    static float zeros[2 * 4 * 4];
    qm_error err;
    qm_session *session;
    const qm_session_options options = {sizeof options, .threads = 1};
    const qm_tensor input = {qm_model_input(model, 0)->dtype, input_shape, zeros}, *outputs;
    MUST(qm_session_create(model, &options, &session, &err));
    MUST(qm_session_run(session, &input, 1, &outputs, &err));
    FUZZ_CHECK(qm_tensor_count(outputs) == 5, "the result has another shape");
    qm_session_free(session);
}

void fuzz_quantize_subject(const qm_quantize_options *options)
{
    static uint8_t file[FILE_BYTES];
    qm_error err = {0};
    qm_model *quantized;
    qm_data *data = options->stats_count > 0 ? NULL : fuzz_subject_data();
    if (!fuzz_ok(qm_quantize(fuzz_subject(), data, options, &quantized, NULL, &err), &err))
        return;
    quantized = read_back(quantized, file);
    run_on_zeros(quantized);
    qm_model_free(quantized);
}
