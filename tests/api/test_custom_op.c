/* A model with an operator that only its caller knows. */
#include <math.h>
#include <qmill/custom_op.h>

#include "api/handles.h"
#include "support/sketch.h"

enum { WIDTH = 8, SAMPLES = 32 };

static void make_diagonal(const qm_value *matrix, float value)
{
    const size_t side = (size_t)matrix->tensor.shape.dims[0];
    for (size_t i = 0; i < side * side; i++)
        ((float *)matrix->tensor.data)[i] = i % (side + 1) ? 0 : value;
}

/* y = 3 Custom(2 x). Custom's result has `width` columns. */
static qm_model *make_model(int width)
{
    char text[256];
    (void)snprintf(text, sizeof text,
                   "h = Gemm x[1,%d] v~[%d,%d]; c = example.Custom h shift=0.5;"
                   "y = Gemm c w~[%d,%d]; out y[1,%d]",
                   WIDTH, WIDTH, WIDTH, width, width, width);
    qm_model *model = sketch_model(text);
    make_diagonal(value_named(model->module, "v"), 2);
    make_diagonal(value_named(model->module, "w"), 3);
    return model;
}

static qm_status halve_width(void *user, const qm_custom_call *call, qm_error *err)
{
    (void)user, (void)err;
    assert_null(call->inputs[0].data);
    call->outputs[0].shape = call->inputs[0].shape;
    call->outputs[0].shape.dims[1] /= 2;
    return QM_OK;
}

/* Adds the attribute to as many elements as the output has. `user` counts the calls. */
static qm_status shift(void *user, const qm_custom_call *call, qm_error *err)
{
    (void)err;
    ++*(int *)user;
    const float *x = call->inputs[0].data;
    float *y = call->outputs[0].data;
    for (size_t i = 0; i < qm_tensor_count(&call->outputs[0]); i++)
        y[i] = x[i] + call->node->attributes[0].floats[0];
    return QM_OK;
}

static qm_status refuse(void *user, const qm_custom_call *call, qm_error *err)
{
    (void)user;
    return QM_FAIL(err, QM_ERR_DATA, "%s does not like it", call->node->op);
}

static qm_status give_bad_shape(void *user, const qm_custom_call *call, qm_error *err)
{
    (void)user, (void)err;
    call->outputs[0].shape = (qm_shape){1, {-4}};
    return QM_OK;
}

static qm_status give_sample(void *user, size_t index, qm_tensor *inputs, qm_error *err)
{
    (void)err;
    float *numbers = inputs[0].data = user;
    for (size_t i = 0; i < WIDTH; i++)
        numbers[i] = sinf((float)(index * WIDTH + i));
    return QM_OK;
}

/* Frees the model before the session runs, and checks y = 3 (2 x + 0.5). */
static qm_status run(qm_model *model, qm_engine_kind engine, double tolerance, qm_error *err)
{
    float x[WIDTH] = {0.5F, -1, 0.25F, 0, 1, -0.5F, 0.75F, -0.25F};
    const size_t width = qm_shape_count(&qm_model_output(model, 0)->shape);
    qm_session *session;
    const qm_tensor *y = NULL;
    qm_status status = qm_session_create(
        model, &(qm_session_options){sizeof(qm_session_options), .engine = engine}, &session, err);
    qm_model_free(model);
    if (status == QM_OK)
        status = qm_session_run(session, &(qm_tensor){QM_FLOAT32, {2, {1, WIDTH}}, x}, 1, &y, err);
    for (size_t i = 0; y && i < width; i++)
        EXPECT(qm_tensor_count(y) == width &&
                   fabs(qm_tensor_double(y, i) - 3 * (2 * x[i] + 0.5)) <= tolerance,
               "element %zu is %g", i, qm_tensor_double(y, i));
    qm_session_free(session);
    return status;
}

static qm_model *model_with(qm_custom_fn *shape, qm_custom_fn *fill, int *calls)
{
    qm_error err;
    qm_model *model = make_model(shape ? WIDTH / 2 : WIDTH);
    const qm_custom_op op = {sizeof op, "example.Custom", fill, shape, .user = calls};
    EXPECT_OK(qm_model_add_op(model, &op, &err));
    return model;
}

TEST(both_engines_call_it_and_other_models_do_not_know_it)
{
    qm_error err;
    int calls = 0;
    EXPECT_OK(run(model_with(NULL, shift, &calls), QM_ENGINE_FAST, 0, &err));
    EXPECT_OK(run(model_with(halve_width, shift, &calls), QM_ENGINE_FAST, 0, &err));
    EXPECT_OK(run(model_with(halve_width, shift, &calls), QM_ENGINE_REFERENCE, 0, &err));
    assert_int_equal(calls, 3);
    EXPECT_ERROR(run(make_model(WIDTH), QM_ENGINE_FAST, 0, &err), QM_ERR_UNSUPPORTED,
                 "unknown or unsupported operators: example.Custom");
}

TEST(the_layers_around_it_are_quantized_and_compared)
{
    qm_error err;
    int calls = 0;
    float numbers[WIDTH];
    qm_model *model = model_with(halve_width, shift, &calls), *quantized;
    qm_data *data;
    const qm_quantize_report *report;
    const qm_comparison *comparison;
    EXPECT_OK(qm_data_from_callback(give_sample, numbers, SAMPLES, model, &data, &err));
    EXPECT_OK(qm_quantize(model, data, NULL, &quantized, &report, &err));
    assert_int_equal(report->layers_quantized, 2);
    assert_int_equal(report->left_float_count, 1);
    assert_string_equal(report->left_float[0]->op, "example.Custom");
    EXPECT_OK(qm_compare(model, quantized, data, NULL, &comparison, &err));
    const double sqnr = comparison->outputs[0]->sqnr_db;
    EXPECT(sqnr > 35 && isfinite(sqnr), "%g dB", sqnr);
    qm_report_free(comparison);
    qm_report_free(report);
    qm_data_free(data);
    qm_model_free(model);
    EXPECT_OK(run(quantized, QM_ENGINE_FAST, 0.1, &err));
}

TEST(its_failures_name_the_node)
{
    qm_error err;
    const char *words = "node 'c' (example.Custom): example.Custom does not like it";
    EXPECT_ERROR(run(model_with(NULL, refuse, NULL), QM_ENGINE_FAST, 0, &err), QM_ERR_DATA, words);
    EXPECT_ERROR(run(model_with(refuse, shift, NULL), QM_ENGINE_FAST, 0, &err), QM_ERR_DATA, words);
    assert_int_not_equal(run(model_with(give_bad_shape, shift, NULL), QM_ENGINE_FAST, 0, &err),
                         QM_OK);
    assert_non_null(strstr(err.message, "node 'c' (example.Custom)"));
}

TEST(it_must_be_complete_and_new)
{
    qm_error err;
    qm_model *model = make_model(WIDTH);
    qm_custom_op op = {sizeof op, "Gemm", .run = NULL};
    EXPECT_ERROR(qm_model_add_op(model, &op, &err), QM_ERR_ARGUMENT, "needs a `name`, a `run`");
    op.run = shift;
    EXPECT_ERROR(qm_model_add_op(model, &op, &err), QM_ERR_ARGUMENT, "Gemm is built in");
    qm_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_engines_call_it_and_other_models_do_not_know_it),
        cmocka_unit_test(the_layers_around_it_are_quantized_and_compared),
        cmocka_unit_test(its_failures_name_the_node),
        cmocka_unit_test(it_must_be_complete_and_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
