/* The public function. The Python tests beside this one compile and run what it writes. */
#include <unistd.h>

#include "api/handles.h"
#include "support/sketch.h"

static qm_model *model_of(const char *text)
{
    qm_error err;
    qm_model *model;
    qm_module *module = sketch(text);
    module->graph->inputs.items[0]->tensor.shape = (qm_shape){3, {QM_UNKNOWN, 3, 8}};
    EXPECT_OK(qm_model_wrap(module, &model, &err));
    return model;
}

TEST(steps_work_in_place_and_are_reported)
{
    qm_error err;
    qm_model *model = model_of("a = Relu x; b = Sigmoid a; c = Mul b 2; d = Transpose c; out d");
    const qm_code_options options = {sizeof options, "Net"};
    const qm_code_report *report;
    EXPECT_OK(qm_generate_code(model, scratch_path(""), &options, &report, &err));
    qm_model_free(model);
    assert_string_equal(report->name, "Net");
    assert_string_equal(report->float_node, "a");
    assert_int_equal(report->arena_bytes, 24 * sizeof(float));
    assert_int_equal(report->io_bytes, 48 * sizeof(float));
    assert_int_equal(report->file_count, 5);
    for (size_t i = 0; i < report->file_count; i++)
        assert_int_equal(unlink(scratch_path(report->files[i])), 0);
    qm_report_free(report);
}

TEST(a_failure_gives_no_report_and_no_folder)
{
    qm_error err;
    qm_model *model = model_of("a = Relu x; b = Sin a; out b");
    const char *folder = scratch_path("refused");
    const qm_code_report *report = &(qm_code_report){0};
    EXPECT_ERROR(qm_generate_code(model, folder, NULL, &report, &err), QM_ERR_UNSUPPORTED,
                 "node 'b' (Sin)");
    assert_null(report);
    assert_int_equal(qm_generate_code(model, folder, NULL, NULL, NULL), QM_ERR_UNSUPPORTED);
    EXPECT_ERROR(qm_generate_code(model, NULL, NULL, NULL, &err), QM_ERR_ARGUMENT, "'folder'");
    assert_int_not_equal(access(folder, F_OK), 0);
    qm_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_work_in_place_and_are_reported),
        cmocka_unit_test(a_failure_gives_no_report_and_no_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
