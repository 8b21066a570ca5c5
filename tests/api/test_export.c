/* What only a caller in C can do to an export. tests/vendors checks the files. */
#include <unistd.h>

#include "api/handles.h"
#include "graph/edit.h"
#include "onnx/onnx.h"
#include "support/check.h"

/* y = DequantizeLinear(QuantizeLinear(x)) */
static qm_model *make_model(void)
{
    qm_error err;
    qm_module *module;
    qm_model *model;
    EXPECT_OK(qm_module_create("model.onnx", &module, &err));
    module->opset = 17;
    qm_graph *graph = module->graph;
    qm_value *x = qm_graph_declare_value(graph, "x"), *q = qm_graph_declare_value(graph, "q"),
             *y = qm_graph_declare_value(graph, "y");
    qm_value *scale = qm_graph_add_scalar(graph, "scale", "", QM_FLOAT32, 0.5),
             *zero = qm_graph_add_scalar(graph, "zero", "", QM_INT8, 0);
    x->tensor = y->tensor = (qm_tensor){QM_FLOAT32, {2, {1, 4}}, NULL};
    qm_onnx_declare(x);
    qm_onnx_declare(y);
    qm_graph_add_input(graph, x);
    qm_graph_add_node(graph, NULL, "QuantizeLinear", QM_INPUTS(x, scale, zero), q);
    qm_graph_add_node(graph, NULL, "DequantizeLinear", QM_INPUTS(q, scale, zero), y);
    qm_graph_add_output(graph, y);
    EXPECT_OK(qm_model_wrap(module, &model, &err));
    return model;
}

/* This runs every writer under the sanitizers too. */
TEST(every_format_writes_what_it_reports)
{
    qm_error err;
    qm_model *model = make_model();
    for (size_t format = 0; format < QM_EXPORT_FORMAT_COUNT; format++) {
        const qm_export_options options = {sizeof options,
                                           .format = qm_export_format_names[format]};
        const qm_export_report *report;
        EXPECT_OK(qm_export(model, scratch_path(""), &options, &report, &err));
        assert_int_equal(report->part_count, 1);
        assert_string_equal(report->parts[0]->format, options.format);
        for (size_t i = 0; i < report->parts[0]->file_count; i++)
            assert_int_equal(unlink(scratch_path(report->parts[0]->files[i])), 0);
        qm_report_free(report);
    }
    EXPECT_OK(qm_export(model, scratch_path(""), NULL, NULL, &err));
    qm_model_free(model);
}

static bool cancel(void *user, const char *stage, size_t done, size_t total)
{
    (void)user, (void)stage, (void)done, (void)total;
    return false;
}

TEST(a_failed_call_leaves_no_folder)
{
    qm_error err;
    qm_model *model = make_model();
    const char *folder = scratch_path("never");
    const qm_export_options cancelled = {sizeof cancelled, .progress = {cancel, NULL}},
                            mistyped = {sizeof mistyped, .format = "ncn"};
    const qm_export_report *report;
    assert_int_equal(qm_export(model, folder, &cancelled, &report, &err), QM_ERR_CANCELLED);
    assert_null(report);
    EXPECT_ERROR(qm_export(model, folder, &mistyped, NULL, &err), QM_ERR_ARGUMENT, "ncnn");
    EXPECT_ERROR(qm_export(NULL, folder, NULL, NULL, &err), QM_ERR_ARGUMENT, "model");
    assert_int_not_equal(access(folder, F_OK), 0);
    qm_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_writes_what_it_reports),
        cmocka_unit_test(a_failed_call_leaves_no_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
