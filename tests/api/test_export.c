/* What only a caller in C can do to an export. tests/vendors checks the files. */
#include <unistd.h>

#include "support/sketch.h"

static const char coded[] =
    "q = QuantizeLinear x[1,4] 0.5 0:int8; y = DequantizeLinear q 0.5 0:int8; out y[1,4]";

/* This runs every writer under the sanitizers too. */
TEST(every_format_writes_what_it_reports)
{
    qm_error err;
    qm_model *model = sketch_model(coded);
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
    qm_model *model = sketch_model(coded);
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
