/* Memory runs out at each allocation in turn, in every kind of work. `make test-faults` takes all
 * of those that this otherwise samples. */
#include <limits.h>
#include <qmill/custom_op.h>

#include "api/handles.h"
#include "data/data_files.h"
#include "faults/subjects.h"
#include "faults/sweep.h"

static const qm_shape image = {4, {1, 3, 4, 4}}, sequence = {3, {1, 3, 16}};

/* What a job works on. */
typedef struct {
    const char *path;
    qm_model *model, *quantized;
    qm_data *data;
    qm_quantize_options options;
    qm_engine_kind engine;
    size_t threads;
} subject;

static subject sketched(const char *text, qm_shape shape)
{
    qm_error err;
    subject s = {.model = sketch_model(text)};
    EXPECT_OK(qm_model_set_shape(s.model, "x", &shape, &err));
    s.data = random_samples(s.model, shape);
    return s;
}

/* It has a function, a branch, a table and an LSTM. */
static subject stored_model(const char *name)
{
    qm_error err;
    subject s = {0};
    EXPECT_OK(qm_model_load(stored(name), &s.model, &err));
    EXPECT_OK(qm_data_open(stored("samples.npz"), s.model, NULL, &s.data, &err));
    return s;
}

static void release(subject s)
{
    qm_model_free(s.model);
    qm_model_free(s.quantized);
    qm_data_free(s.data);
}

static const char *output(const trial *t)
{
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/output", t->folder);
    return path;
}

static qm_status note_model(trial *t, const qm_model *model)
{
    static char bytes[1 << 16];
    size_t size;
    QM_TRY(qm_model_to_bytes(model, bytes, sizeof bytes, &size, &t->err));
    note_bytes(t, bytes, size);
    return QM_OK;
}

static void note_nodes(trial *t, const qm_node_report *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *const texts[] = {nodes[i]->name,  nodes[i]->op,     nodes[i]->platform,
                                     nodes[i]->group, nodes[i]->reason, nodes[i]->kernel};
        for (size_t k = 0; k < QM_COUNT(texts); k++)
            note_text(t, texts[k]);
    }
}

/* ---- Reading ---- */

static qm_status load(trial *t)
{
    qm_model *model;
    QM_TRY(qm_model_load(t->subject, &model, &t->err));
    const qm_status status = note_model(t, model);
    qm_model_free(model);
    return status;
}

TEST(loading_a_model)
{
    sweep("a float model", load, stored("float.onnx"), EVERY_ALLOCATION);
    sweep("external data", load, stored("weights_fp16.onnx"), EVERY_ALLOCATION);
}

static qm_status load_target(trial *t)
{
    qm_target *target;
    QM_TRY(qm_target_load(t->subject, &target, &t->err));
    note_text(t, qm_target_describe(target)->yaml);
    qm_target_free(target);
    return QM_OK;
}

static qm_status load_recipe(trial *t)
{
    qm_recipe *recipe;
    QM_TRY(qm_recipe_load(t->subject, &recipe, &t->err));
    for (size_t i = 0; qm_recipe_file(recipe, i); i++)
        note_text(t, qm_recipe_file(recipe, i));
    qm_recipe_free(recipe);
    return QM_OK;
}

TEST(loading_targets_and_recipes)
{
    sweep("a target", load_target, stored("variant.yaml"), EVERY_PLACE);
    sweep("a recipe", load_recipe, stored("recipe.yaml"), EVERY_PLACE);
}

static qm_status note_sample(void *user, const qm_sample_info *sample, qm_error *err)
{
    (void)err;
    note_bytes(user, sample->inputs->data, qm_tensor_bytes(sample->inputs));
    note_bytes(user, sample->classes, sizeof *sample->classes);
    return QM_OK;
}

static qm_status read_samples(trial *t)
{
    const subject *s = t->subject;
    const qm_data_options pixels = {sizeof pixels, .preprocess = QM_PREPROCESS_IMAGENET};
    qm_data *data;
    QM_TRY(qm_data_open(s->path, s->model, strstr(s->path, "photos") ? &pixels : NULL, &data,
                        &t->err));
    const qm_status status = qm_data_visit(data, s->options.labels, note_sample, t, &t->err);
    qm_data_free(data);
    return status;
}

TEST(reading_samples)
{
    subject s = sketched(convolutional, image);
    const char *array = save_ramp("two.npy", QM_FLOAT64, "[2,3,4,4]", 0);
    s.options.labels = save_text("labels.txt", "1\n2\n");
    s.path = save_zip("two.npz", true, (const char *[]){"x.npy", array, NULL});
    sweep("an archive", read_samples, &s, EVERY_ALLOCATION);

    uint8_t pixels[8 * 8 * 3] = {1, 2, 3};
    save_grey_png("photos/a.png", 7);
    save_jpeg("photos/b.jpg", &(qm_image){.width = 8, .height = 8, .channels = 3, .pixels = pixels},
              6);
    s.options.labels = save_text("labels.txt", "b.jpg 1\na.png 2\n");
    s.path = scratch_path("photos");
    sweep("images", read_samples, &s, EVERY_ALLOCATION);
    release(s);
}

/* ---- Quantizing ---- */

static qm_status quantize(trial *t)
{
    const subject *s = t->subject;
    qm_model *model;
    const qm_quantize_report *report;
    QM_TRY(qm_quantize(s->model, s->data, &s->options, &model, &report, &t->err));
    note_nodes(t, report->left_float, report->left_float_count);
    note_bytes(t, &report->bytes_after, sizeof report->bytes_after);
    note_bytes(t, &report->check->outputs[0]->sqnr_db, sizeof(double));
    note_text(t, report->budget ? report->budget->recipe : "");
    const qm_status status = note_model(t, model);
    qm_report_free(report);
    qm_model_free(model);
    return status;
}

/* Releases the subject. */
static void sweep_with(const char *title, job_fn *job, subject s, const char *target,
                       qm_quantize_options options, thoroughness wanted)
{
    qm_error err;
    qm_target *loaded;
    EXPECT_OK(qm_target_load(target, &loaded, &err));
    s.options = options;
    s.options.size = sizeof options;
    s.options.target = loaded;
    s.options.threads = 1;
    sweep(title, job, &s, wanted);
    qm_target_free(loaded);
    release(s);
}

#define OPTIONS(...) ((qm_quantize_options){__VA_ARGS__})
#define FAST(...) OPTIONS(.effort = QM_EFFORT_FAST, __VA_ARGS__)

TEST(quantizing)
{
    sweep_with("convolutions", quantize, sketched(convolutional, image), "host_int8", OPTIONS(0),
               EVERY_ALLOCATION);
    sweep_with("a transformer", quantize, sketched(transformer, sequence), "host_int8", OPTIONS(0),
               EVERY_PLACE);
    sweep_with("integer ports", quantize, stored_model("float.onnx"), "cmsis_nn",
               FAST(.io = QM_INT8), EVERY_PLACE);
    sweep_with("4-bit weights", quantize, sketched(convolutional, image), "host_int8",
               FAST(.weights = QM_WEIGHTS_INT4), EVERY_PLACE);
    sweep_with("channel scales", quantize, sketched(convolutional, image), "metax_int8_c", FAST(),
               EVERY_PLACE);
    sweep_with("float16", quantize, sketched(convolutional, image), "ppl_cuda_fp16", FAST(),
               EVERY_PLACE);
}

TEST(the_other_modes)
{
    const struct {
        const char *title;
        qm_quantize_options options;
    } cases[] = {
        {"dynamic", {.mode = QM_MODE_DYNAMIC}},
        {"per token", {.mode = QM_MODE_DYNAMIC, .per_token = true, .standard_ops = true}},
        {"int4", {.mode = QM_MODE_WEIGHT_ONLY, .weights = QM_WEIGHTS_INT4}},
        {"standard blocks", {.mode = QM_MODE_WEIGHT_ONLY, .standard_ops = true}},
        {"fp16", {.mode = QM_MODE_WEIGHT_ONLY, .weights = QM_WEIGHTS_FP16}},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++)
        sweep_with(cases[i].title, quantize, stored_model("float.onnx"), "host_int8",
                   cases[i].options, EVERY_PLACE);
}

TEST(searching)
{
    const char *layers = "h = Gemm x[?,16] v~[16,16]; r = Relu h; y = Gemm r w~[16,4]; out y[?,4]";
    const qm_shape row = {2, {1, 16}};
    sweep_with("decibels", quantize, sketched(layers, row), "host_int8", FAST(.min_sqnr = 55),
               EVERY_PLACE);
    sweep_with("bytes", quantize, sketched(layers, row), "host_int8", FAST(.max_bytes = 100),
               EVERY_PLACE);
    sweep_with("the best effort", quantize, sketched(layers, row), "host_int8",
               OPTIONS(.effort = QM_EFFORT_BEST), EVERY_PLACE);
}

static qm_status replace(void *user, qm_group *group, qm_error *err)
{
    (void)user;
    const qm_node_info *relu = qm_group_node(group, 0);
    const qm_value_info *input;
    QM_TRY(qm_group_value(group, relu->inputs[0], &input, err));
    const qm_node_info max = {NULL, "Max",         (const char *[]){relu->inputs[0], "zero"},
                              2,    relu->outputs, .output_count = 1};
    const qm_constant zero = {"zero", {QM_FLOAT32, .data = &(float){0}}};
    const qm_group_plan plan = {sizeof plan, .nodes = &max, 1, &zero, 1};
    return qm_group_accept(group, &plan, err);
}

TEST(recipes_and_builders)
{
    qm_error err;
    qm_recipe *recipe;
    qm_pattern_scope *scope;
    EXPECT_OK(qm_recipe_load(stored("recipe.yaml"), &recipe, &err));
    EXPECT_OK(qm_pattern_scope_create(NULL, &(qm_custom_pattern){"Relu", replace, NULL}, 1, &scope,
                                      &err));
    sweep_with("a recipe and a builder", quantize, stored_model("float.onnx"), "host_int8",
               FAST(.recipe = recipe, .patterns = scope), EVERY_PLACE);
    qm_pattern_scope_free(scope);
    qm_recipe_free(recipe);
}

static qm_status calibrate(trial *t)
{
    const subject *s = t->subject;
    return qm_calibrate(s->model, s->data, &s->options, output(t), NULL, &t->err);
}

TEST(statistics)
{
    const char *const paths[] = {stored("float.stats")};
    sweep_with("calibrating", calibrate, stored_model("float.onnx"), "host_int8", OPTIONS(0),
               EVERY_PLACE);
    sweep_with("merging", quantize, stored_model("float.onnx"), "host_int8",
               FAST(.stats = paths, .stats_count = 1), EVERY_PLACE);
}

/* ---- Using a quantized model ---- */

static qm_status save(trial *t)
{
    const qm_save_options options = {sizeof options, .external_data = true};
    return qm_model_save(t->subject, output(t), &options, &t->err);
}

TEST(saving)
{
    const subject packed = stored_model("static_int4.onnx"),
                  large = stored_model("weights_fp16.onnx");
    sweep("packed weights", save, packed.model, EVERY_ALLOCATION);
    sweep("two files", save, large.model, EVERY_PLACE);
    release(packed);
    release(large);
}

static qm_status run_once(trial *t, qm_session *session, int64_t batch)
{
    qm_tensor input = random_input(image);
    const qm_tensor *outputs;
    input.shape.dims[0] = batch;
    QM_TRY(qm_session_run(session, &input, 1, &outputs, &t->err));
    note_bytes(t, outputs->data, qm_tensor_bytes(outputs));
    return QM_OK;
}

/* A session outlives a failed run, and so the run is tried again. */
static qm_status run(trial *t)
{
    const subject *s = t->subject;
    const qm_session_options options = {sizeof options, s->engine, .threads = s->threads};
    qm_session *session;
    qm_status status = qm_session_create(s->model, &options, &session, &t->err);
    for (int64_t batch = 1; status == QM_OK && batch <= 2; batch++)
        if ((status = run_once(t, session, batch)) == QM_ERR_NOMEM)
            status = run_once(t, session, batch);
    qm_session_free(session);
    return status;
}

static qm_status run_data(trial *t)
{
    const subject *s = t->subject;
    const qm_session_options options = {sizeof options, s->engine, .threads = 1};
    qm_session *session;
    QM_TRY(qm_session_create(s->model, &options, &session, &t->err));
    const qm_status status = qm_session_run_data(session, s->data, output(t), NULL, &t->err);
    qm_session_free(session);
    return status;
}

TEST(running)
{
    subject s = {.model = quantized_sketch(convolutional, image, FAST()), .threads = 1};
    sweep("the fast engine", run, &s, EVERY_ALLOCATION);
    s.engine = QM_ENGINE_REFERENCE;
    sweep("the reference engine", run, &s, EVERY_ALLOCATION);
    release(s);
    qm_error err;
    qm_target *offset_weights;
    EXPECT_OK(qm_target_load("snpe_int8", &offset_weights, &err));
    s = (subject){.model = quantized_sketch(convolutional, image, FAST(.target = offset_weights)),
                  .threads = 1};
    sweep("weights with zero points", run, &s, EVERY_PLACE);
    qm_target_free(offset_weights);
    release(s);
    s = (subject){.model = sketch_model("y = Softmax x[?,3,4,4] axis=1; out y[?,3,4,4]"),
                  .threads = 1};
    s.model->module->opset = 11;
    sweep("an old opset", run, &s, EVERY_PLACE);
    release(s);
    s = (subject){.model = sketch_model(convolutional), .threads = 2};
    sweep("floats, on threads", run, &s, EVERY_PLACE);
    release(s);
    s = (subject){.model = sketch_model("i = NonZero x[?,3,4,4]; t = Transpose i; f = Cast t to=1;"
                                        "y = MatMul f w~[4,2]; out y[?,2]"),
                  .threads = 1};
    sweep("a layer after a shape that depends on data", run, &s, EVERY_PLACE);
    release(s);
    s = stored_model("dynamic.onnx");
    sweep("samples to a file", run_data, &s, EVERY_PLACE);
    release(s);
}

static qm_status compare(trial *t)
{
    const subject *s = t->subject;
    const qm_compare_options options = {sizeof options, .threads = 1, .html = true};
    const qm_comparison *comparison;
    QM_TRY(qm_compare(s->model, s->quantized, s->data, &options, &comparison, &t->err));
    note_text(t, comparison->html);
    qm_report_free(comparison);
    return QM_OK;
}

static qm_status inspect(trial *t)
{
    const subject *s = t->subject;
    const qm_inspection *inspection;
    QM_TRY(qm_inspect(s->quantized, &s->options, &inspection, &t->err));
    note_nodes(t, inspection->nodes, inspection->node_count);
    note_text(t, inspection->no_plan_reason);
    for (size_t i = 0; i < inspection->broken_rule_count; i++)
        note_text(t, inspection->broken_rules[i]->rule);
    qm_report_free(inspection);

    const qm_operator_list *list;
    QM_TRY(qm_list_operators(s->quantized, &list, &t->err));
    for (size_t i = 0; i < list->count; i++)
        note_text(t, list->names[i]);
    qm_report_free(list);
    return QM_OK;
}

static subject both_models(const char *target)
{
    qm_error err;
    qm_target *loaded;
    subject s = sketched(convolutional, image);
    EXPECT_OK(qm_target_load(target, &loaded, &err));
    const qm_quantize_options options = {sizeof options, loaded, QM_EFFORT_FAST, .threads = 1};
    EXPECT_OK(qm_quantize(s.model, s.data, &options, &s.quantized, NULL, &err));
    qm_target_free(loaded);
    return s;
}

TEST(comparing_and_inspecting)
{
    sweep_with("comparing", compare, both_models("host_int8"), "host_int8", FAST(), EVERY_PLACE);
    sweep_with("inspecting", inspect, both_models("host_int8"), "cmsis_nn", FAST(), EVERY_PLACE);
}

static qm_status export(trial *t)
{
    const subject *s = t->subject;
    return qm_export(s->quantized, output(t), NULL, NULL, &t->err);
}

static qm_status generate(trial *t)
{
    const subject *s = t->subject;
    return qm_generate_code(s->quantized, output(t), NULL, NULL, &t->err);
}

TEST(deploying)
{
    static const char *const targets[] = {
        "trt_int8",      "ncnn_int8", "mnn_int8",      "tengine_int8", "snpe_int8", "asc_int8",
        "ppl_cuda_int8", "nxp_int8",  "openvino_int8", "rknn_int8",    "cmsis_nn"};
    for (size_t i = 0; i < QM_COUNT(targets); i++) {
        const subject s = both_models(targets[i]);
        sweep(targets[i], i + 1 < QM_COUNT(targets) ? export : generate, &s, EVERY_PLACE);
        release(s);
    }
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_a_model),
        cmocka_unit_test(loading_targets_and_recipes),
        cmocka_unit_test(reading_samples),
        cmocka_unit_test(quantizing),
        cmocka_unit_test(the_other_modes),
        cmocka_unit_test(searching),
        cmocka_unit_test(recipes_and_builders),
        cmocka_unit_test(statistics),
        cmocka_unit_test(saving),
        cmocka_unit_test(running),
        cmocka_unit_test(comparing_and_inspecting),
        cmocka_unit_test(deploying),
    };
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
