/* The bytes of an ONNX file: read, written again, planned, and run on both engines, which must
 * agree.
 *
 * If the model has the property QUANTIZE_KEY, it is also inspected and quantized, and the result is
 * run and exported. That costs far more, so the mutator asks for it only now and then. */
#include <math.h>

#include "api/handles.h"
#include "engine/engine.h"
#include "fuzz/effort.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutate_model.h"
#include "onnx/onnx.h"

/* Its value is the index of a form, a space, and a target. */
#define QUANTIZE_KEY "fuzz.quantize"

enum { MOST_INPUT_ELEMENTS = 1 << 16 };

static const struct {
    qm_quantize_options options;
    bool exports, generates;
} forms[] = {
    {.options = {.effort = QM_EFFORT_DEFAULT}},
    {{.effort = QM_EFFORT_FAST}, .exports = true},
    {{.effort = QM_EFFORT_FAST, .policy = QM_POLICY_ALL_IN}, .exports = true},
    {{.effort = QM_EFFORT_FAST, .policy = QM_POLICY_ALL_IN, .io = QM_INT8}, .generates = true},
    {.options = {.policy = QM_POLICY_AGGRESSIVE, .weights = QM_WEIGHTS_INT4}},
    {.options = {.mode = QM_MODE_DYNAMIC}},
    {.options = {.mode = QM_MODE_DYNAMIC, .per_token = true, .standard_ops = true}},
    {.options = {.mode = QM_MODE_WEIGHT_ONLY, .weights = QM_WEIGHTS_INT4, .group_size = 16}},
    {.options = {.mode = QM_MODE_WEIGHT_ONLY, .standard_ops = true}},
    {.options = {.mode = QM_MODE_WEIGHT_ONLY, .weights = QM_WEIGHTS_FP16}},
};

/* Wider integers are mostly indices and lengths, and so stay small. */
static void fill(const qm_tensor *tensor, rng *source)
{
    const bool is_float = qm_dtype_is_float(tensor->dtype);
    const int64_t most = qm_dtype_size(tensor->dtype) == 1 ? UINT8_MAX : 1;
    for (size_t i = 0, count = qm_tensor_count(tensor); i < count; i++)
        qm_store_double(tensor->dtype, tensor->data, i,
                        is_float ? random_float(source, -2, 2)
                                 : (double)random_int(source, 0, most));
}

/* Open dimensions get `size`. NULL if a shape is not valid; inputs that are too large for a run
 * have no data. */
static qm_tensor *make_inputs(const qm_graph *graph, int64_t size, qm_arena *arena, bool *filled)
{
    qm_tensor *inputs = QM_NEW(arena, qm_tensor, graph->inputs.count);
    rng source = {(uint64_t)size};
    *filled = true;
    for (size_t i = 0; inputs && i < graph->inputs.count; i++) {
        qm_tensor *input = &inputs[i];
        *input = graph->inputs.items[i]->tensor;
        if (input->shape.rank == QM_UNKNOWN)
            input->shape = (qm_shape){2, {size, size}};
        for (int axis = 0; axis < input->shape.rank; axis++)
            if (input->shape.dims[axis] == QM_UNKNOWN)
                input->shape.dims[axis] = size;
        if (qm_shape_check(&input->shape, NULL) != QM_OK)
            return NULL;
        if (qm_tensor_count(input) <= MOST_INPUT_ELEMENTS)
            input->data = qm_arena_alloc(arena, qm_tensor_bytes(input), 1);
        if (input->data)
            fill(input, &source);
        *filled &= input->data != NULL;
    }
    return inputs;
}

static bool has_open_inputs(const qm_graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (qm_shape_check(&graph->inputs.items[i]->tensor.shape, NULL) != QM_OK)
            return true;
    return false;
}

/* The other steps compute in floats, and may differ from the reference in their last bits. */
static bool is_exact(const qm_engine *fast)
{
    static const char exact[] =
        "add_u8 average_u8 channel_lookup concat conv_u8 depthwise_u8 dequantize flip_sign gemm_u8 "
        "interpolate_u8 max_pool_u8 multiply_u8 rearrange reference to_channels_first "
        "to_channels_last view winograd_u8";
    const qm_step_facts *step;
    for (size_t i = 0; (step = qm_engine_step(fast, i)); i++)
        if (!strstr(exact, step->kernel))
            return false;
    return true;
}

static void check_output(const qm_value *output, const qm_tensor *expected, const qm_tensor *got,
                         bool exact)
{
    FUZZ_CHECK(expected->dtype == output->tensor.dtype && got->dtype == expected->dtype,
               "'%s' has another type than was foretold", output->name);
    FUZZ_CHECK(!exact || qm_shape_equal(&expected->shape, &got->shape),
               "the engines differ in the shape of '%s'", output->name);
    for (size_t i = 0, count = exact ? qm_tensor_count(got) : 0; i < count; i++) {
        const double wanted = qm_tensor_double(expected, i), found = qm_tensor_double(got, i);
        FUZZ_CHECK(wanted == found || (isnan(wanted) && isnan(found)),
                   "element %zu of '%s' is %g, but %g in the reference", i, output->name, found,
                   wanted);
    }
}

/* The reference goes first, because its effort is bounded. Returns whether both could run. */
static bool run_engines(qm_engine *reference, qm_engine *fast, const qm_graph *graph, int64_t size)
{
    qm_error err = {0};
    qm_arena arena = {0};
    bool filled, ran = false;
    const qm_tensor *inputs = make_inputs(graph, size, &arena, &filled);
    const qm_tensor *expected = NULL, *got = NULL;
    if (inputs) {
        fuzz_renew_effort();
        const qm_status status =
            filled ? qm_engine_run(reference, inputs, &expected, &err) : QM_NOMEM(&err);
        ran = fuzz_ok(status, &err);
        fuzz_renew_effort();
        ran &= fuzz_ok(status == QM_ERR_NOMEM ? qm_engine_plan(fast, inputs, &err)
                                              : qm_engine_run(fast, inputs, &got, &err),
                       &err);
    }
    for (size_t i = 0; ran && expected && got && i < graph->outputs.count; i++)
        check_output(graph->outputs.items[i], &expected[i], &got[i], is_exact(fast));
    qm_arena_free(&arena);
    return ran;
}

/* The size of the file is as good as a die, and the same on every replay. */
static qm_isa isa_for(const qm_model *model)
{
    const qm_isa isa = (qm_isa)(model->module->file_bytes % QM_ISA_COUNT);
    return qm_isa_available(isa) ? isa : qm_isa_best();
}

/* Through the engines themselves, since two sessions would prepare the model twice. */
static bool run(const qm_model *model)
{
    const qm_threads alone = {0};
    qm_error err = {0};
    qm_module *module;
    qm_engine *reference, *fast;
    fuzz_renew_effort();
    if (!fuzz_ok(qm_engine_prepare(model->module, &module, &err), &err))
        return false;
    FUZZ_CHECK(qm_engine_create(module, &(qm_engine_config){true, .threads = &alone}, &reference,
                                &err) == QM_OK &&
                   qm_engine_create(module,
                                    &(qm_engine_config){false, isa_for(model), .threads = &alone},
                                    &fast, &err) == QM_OK,
               "%s", err.message);
    const bool ran = run_engines(reference, fast, module->graph, 2);
    if (has_open_inputs(module->graph))
        run_engines(reference, fast, module->graph, 5);
    qm_engine_free(fast);
    qm_engine_free(reference);
    qm_module_release(module);
    return ran;
}

/* What qmill writes, it must read. */
static void write_and_read(const qm_model *model)
{
    qm_error err = {0};
    qm_model *copy;
    size_t size;
    if (!fuzz_ok(qm_model_to_bytes(model, NULL, 0, &size, &err), &err))
        return;
    void *bytes = malloc(size);
    if (bytes && fuzz_ok(qm_model_to_bytes(model, bytes, size, &size, &err), &err)) {
        const qm_status status = qm_model_from_bytes(bytes, size, "written.onnx", &copy, &err);
        FUZZ_CHECK(status == QM_OK || status == QM_ERR_NOMEM, "%s", err.message);
        qm_model_free(copy);
    }
    free(bytes);
}

static void inspect(const qm_model *model, const qm_quantize_options *options)
{
    qm_error err = {0};
    const qm_inspection *inspection;
    fuzz_renew_effort();
    fuzz_ok(qm_inspect(model, options, &inspection, &err), &err);
    qm_report_free(inspection);
}

static void use_quantized(const qm_model *model, size_t form, const qm_quantize_options *options)
{
    qm_error err = {0};
    write_and_read(model);
    if (!run(model))
        return;
    fuzz_renew_effort();
    if (forms[form].exports)
        fuzz_ok(qm_export(model, fuzz_path("export"), NULL, NULL, &err), &err);
    else if (forms[form].generates)
        fuzz_ok(qm_generate_code(model, fuzz_path("code"), NULL, NULL, &err), &err);
    else
        inspect(model, options->mode == QM_MODE_STATIC ? options : NULL);
}

static void quantize(const qm_model *model, size_t form, const qm_target *target)
{
    qm_error err = {0};
    qm_arena arena = {0};
    qm_data *data = NULL;
    qm_model *result = NULL;
    qm_quantize_options options = forms[form].options;
    options.size = sizeof options;
    options.target = target;
    options.threads = 1;
    bool filled;
    const qm_tensor *inputs = make_inputs(model->module->graph, 2, &arena, &filled);
    fuzz_renew_effort();
    if (inputs && filled && fuzz_ok(qm_data_from_arrays(inputs, 1, model, &data, &err), &err) &&
        fuzz_ok(qm_quantize(model, data, &options, &result, NULL, &err), &err))
        use_quantized(result, form, &options);
    qm_model_free(result);
    qm_data_free(data);
    qm_arena_free(&arena);
}

static const char *request_of(const qm_module *module)
{
    for (size_t i = 0; i < module->property_count; i++)
        if (qm_same(module->properties[i].key, QUANTIZE_KEY))
            return module->properties[i].value;
    return NULL;
}

static size_t count_targets(void)
{
    size_t count = 0;
    while (qm_target_builtin(count))
        count++;
    return count;
}

/* Only a built-in one, since any other name would be taken for a path. */
static void follow_request(const qm_model *model, const char *request)
{
    char *name;
    const size_t form = strtoul(request, &name, 10) % QM_COUNT(forms);
    for (size_t i = 0; *name && i < count_targets(); i++) {
        qm_error err = {0};
        qm_target *target;
        if (!qm_same(name + 1, qm_target_builtin(i)))
            continue;
        FUZZ_CHECK(qm_target_load(name + 1, &target, &err) == QM_OK, "%s", err.message);
        quantize(model, form, target);
        qm_target_free(target);
    }
}

/* From memory, where a read past the end is seen, unless it may have external data. */
static qm_status load(qm_bytes input, qm_model **model, qm_error *err)
{
    static const uint8_t data[256];
    if (!memmem(input.data, input.size, "location", strlen("location")))
        return qm_model_from_bytes(input.data, input.size, "m.onnx", model, err);
    fuzz_file("data", (qm_bytes){data, sizeof data});
    return qm_model_load(fuzz_file("m.onnx", input), model, err);
}

void fuzz_one(qm_bytes input)
{
    qm_error err = {0};
    qm_model *model;
    fuzz_renew_effort();
    if (!fuzz_ok(load(input, &model, &err), &err))
        return;
    const char *request = request_of(model->module);
    write_and_read(model);
    const bool ran = run(model);
    if (request)
        inspect(model, NULL);
    if (request && ran)
        follow_request(model, request);
    qm_model_free(model);
}

/* ---- libFuzzer's hooks. Most changes to bytes only make a file that is refused at once. ---- */

__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t capacity, unsigned seed);

/* A request that has led somewhere new is kept more often than a new one is made. */
static void choose_request(qm_module *module, rng *source)
{
    const char *request = one_in(source, 2) ? request_of(module) : NULL;
    const int64_t form = random_int(source, 0, QM_COUNT(forms) - 1);
    const char *target =
        qm_target_builtin((size_t)random_int(source, 0, (int64_t)count_targets() - 1));
    if (one_in(source, 16))
        request =
            qm_arena_printf(&module->arena, "%d %s", (int)form,
                            forms[form].options.mode == QM_MODE_STATIC ? target : "host_int8");
    module->properties = qm_arena_copy(&module->arena, &(qm_property){QUANTIZE_KEY, request}, 1,
                                       sizeof(qm_property));
    module->property_count = request && module->properties;
}

/* Releases the module. Returns 0 if it does not fit. */
static size_t finish_mutation(qm_module *module, uint8_t *out, size_t capacity, rng *source)
{
    size_t size = 0;
    choose_request(module, source);
    const bool fits = qm_module_status(module, NULL) == QM_OK &&
                      qm_onnx_size(module, &size, NULL) == QM_OK && size <= capacity &&
                      qm_onnx_serialize(module, out, size, NULL) == QM_OK;
    qm_module_release(module);
    return fits ? size : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    rng source = {seed};
    qm_arena arena = {0};
    qm_module *module;
    size_t new_size = 0;
    const qm_bytes lent = {qm_arena_copy(&arena, data, size, 1), size};
    if (lent.data && !one_in(&source, 5) && qm_onnx_parse(lent, "", &module, NULL) == QM_OK) {
        mutate_model(module, &source);
        new_size = finish_mutation(module, data, capacity, &source);
    }
    qm_arena_free(&arena);
    return new_size ? new_size : LLVMFuzzerMutate(data, size, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t capacity, unsigned seed)
{
    rng source = {seed};
    qm_module *module, *donor;
    size_t new_size = 0;
    if (!one_in(&source, 4) ||
        qm_onnx_parse((qm_bytes){other, other_size}, "", &donor, NULL) != QM_OK)
        return 0;
    if (qm_onnx_parse((qm_bytes){data, size}, "", &module, NULL) == QM_OK) {
        graft_model(module, donor, &source);
        new_size = finish_mutation(module, out, capacity, &source);
    }
    qm_module_release(donor);
    return new_size;
}
