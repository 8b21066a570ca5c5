/* Threads that share a model and a target get what one thread gets. `make test-threads` runs this
 * under ThreadSanitizer. */
#include <pthread.h>

#include "api/handles.h"
#include "data/data_files.h"
#include "faults/subjects.h"
#include "quant/digest.h"

enum { CALLERS = 3, RUNS = 6 };

/* Large enough that steps are shared out among a session's threads. */
static const struct {
    const char *sketch;
    qm_shape shape;
} networks[] = {{convolutional, {4, {2, 3, 48, 48}}}, {transformer, {3, {2, 192, 16}}}};

/* cmocka's checks are for the main thread, so a caller only notes what it got. */
typedef struct caller {
    qm_status (*work)(struct caller *c);
    const qm_model *model;
    qm_shape shape;
    const char *photos;          /* if set, the samples to calibrate on */
    qm_quantize_options options; /* sessions take its `threads` too */
    qm_status status;
    qm_error err;
    uint64_t digest;
} caller;

static void *call(void *argument)
{
    caller *c = argument;
    c->status = c->work(c);
    return NULL;
}

static void expect_as_alone(caller alone, size_t threads)
{
    caller callers[CALLERS];
    pthread_t started[CALLERS];
    alone.options.size = sizeof alone.options;
    for (size_t i = 0; i < CALLERS; i++) {
        callers[i] = alone;
        callers[i].options.threads = threads;
        assert_int_equal(pthread_create(&started[i], NULL, call, &callers[i]), 0);
    }
    for (size_t i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_join(started[i], NULL), 0);
    alone.options.threads = 1;
    EXPECT(alone.work(&alone) == QM_OK, "%s", alone.err.message);
    for (size_t i = 0; i < CALLERS; i++) {
        EXPECT(callers[i].status == QM_OK, "%s", callers[i].err.message);
        assert_int_equal(callers[i].digest, alone.digest);
    }
}

static qm_status run(caller *c)
{
    qm_session *session;
    const qm_session_options options = {sizeof options, .threads = c->options.threads};
    qm_status status = qm_session_create(c->model, &options, &session, &c->err);
    for (int i = 0; status == QM_OK && i < RUNS; i++) {
        qm_tensor input = random_input(c->shape);
        const qm_tensor *output;
        input.shape.dims[0] -= i / 2 % 2;
        status = qm_session_run(session, &input, 1, &output, &c->err);
        if (status == QM_OK)
            c->digest = qm_digest_bytes(c->digest, output->data, qm_tensor_bytes(output));
    }
    qm_session_free(session);
    return status;
}

TEST(sessions_share_a_model)
{
    for (size_t i = 0; i < QM_COUNT(networks); i++) {
        const qm_shape shape = networks[i].shape;
        qm_model *models[] = {sketch_model(networks[i].sketch),
                              quantized_sketch(networks[i].sketch, shape,
                                               (qm_quantize_options){.effort = QM_EFFORT_FAST}),
                              quantized_sketch(networks[i].sketch, shape,
                                               (qm_quantize_options){.mode = QM_MODE_DYNAMIC}),
                              quantized_sketch(networks[i].sketch, shape,
                                               (qm_quantize_options){.mode = QM_MODE_WEIGHT_ONLY})};
        for (size_t m = 0; m < QM_COUNT(models); m++) {
            expect_as_alone((caller){run, models[m], .shape = shape}, 1);
            expect_as_alone((caller){run, models[m], .shape = shape}, 3);
            qm_model_free(models[m]);
        }
    }
}

static qm_status quantize(caller *c)
{
    qm_tensor batch = random_input(c->shape);
    qm_data *data;
    qm_model *result = NULL;
    const qm_quantize_report *report = NULL;
    batch.shape.dims[0] = 4;
    const qm_data_options pixels = {sizeof pixels, QM_PREPROCESS_UNIT, .resize = {8, 8}};
    qm_status status = c->photos ? qm_data_open(c->photos, c->model, &pixels, &data, &c->err)
                                 : qm_data_from_arrays(&batch, 1, c->model, &data, &c->err);
    if (status == QM_OK)
        status = qm_quantize(c->model, data, &c->options, &result, &report, &c->err);
    if (status == QM_OK)
        c->digest = qm_digest_module(result->module);
    qm_report_free(report);
    qm_model_free(result);
    qm_data_free(data);
    return status;
}

TEST(quantizers_share_a_model_and_a_target)
{
    qm_error err;
    qm_target *target;
    EXPECT_OK(qm_target_load("host_int8", &target, &err));
    const qm_quantize_options choices[] = {
        {.target = target},
        {.target = target, .mode = QM_MODE_WEIGHT_ONLY, .weights = QM_WEIGHTS_INT4}};
    for (size_t i = 0; i < QM_COUNT(networks); i++) {
        qm_model *model = sketch_model(networks[i].sketch);
        for (size_t k = 0; k < QM_COUNT(choices); k++)
            expect_as_alone((caller){quantize, model, networks[i].shape, .options = choices[k]}, 3);
        qm_model_free(model);
    }
    qm_target_free(target);
}

TEST(images_are_decoded_ahead)
{
    for (int i = 0; i < 8; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "photos/%d.png", i);
        save_grey_png(name, (uint8_t)(30 * i));
    }
    qm_model *model = sketch_model(convolutional);
    expect_as_alone((caller){quantize, model, .photos = scratch_path("photos")}, 3);
    qm_model_free(model);
}

int main(void)
{
    (void)random_input((qm_shape){0}); /* the first call makes the numbers */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sessions_share_a_model),
        cmocka_unit_test(quantizers_share_a_model_and_a_target),
        cmocka_unit_test(images_are_decoded_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
