/* Models and samples in the caller's memory. tests/python holds them against files. */
#include <string.h>

#include "support/sketch.h"

static const char pairs[] = "y = Relu x[2,1]; out y[2,1]";

TEST(a_model_makes_the_round_trip_and_no_part_of_it_loads)
{
    qm_error err;
    qm_model *model = sketch_model(pairs), *copy;
    size_t size;
    EXPECT_OK(qm_model_to_bytes(model, NULL, 0, &size, &err));
    uint8_t *bytes = malloc(size);
    EXPECT_ERROR(qm_model_to_bytes(model, bytes, size - 1, &size, &err), QM_ERR_ARGUMENT,
                 "but the buffer has");
    EXPECT_OK(qm_model_to_bytes(model, bytes, size, &size, &err));
    for (size_t cut = 0; cut < size; cut++)
        EXPECT_ERROR(qm_model_from_bytes(bytes, cut, "mine", &copy, &err), QM_ERR_FORMAT, "mine: ");
    EXPECT_OK(qm_model_from_bytes(bytes, size, "mine", &copy, &err));
    assert_string_equal(qm_model_output(copy, 0)->name, "y");
    assert_null(qm_model_file(copy, 0));
    qm_model_free(copy);
    qm_model_free(model);
    free(bytes);
}

/* Appends each row, and after a real one its class. It fails when `user` is full. */
static qm_status note(void *user, const qm_sample_info *sample, qm_error *err)
{
    (void)err;
    char *notes = user;
    size_t end = strlen(notes);
    if (end > 10)
        return QM_ERR_IO;
    for (size_t row = 0; row < sample->rows; row++) {
        notes[end++] = (char)qm_tensor_int(sample->inputs, row);
        if (row < sample->rows - sample->padding)
            notes[end++] = (char)('0' + sample->classes[row]);
    }
    return QM_OK;
}

TEST(batches_are_cut_padded_and_labelled)
{
    qm_error err;
    qm_model *model = sketch_model(pairs);
    qm_data *data;
    qm_tensor batches[] = {{QM_FLOAT32, {2, {3, 1}}, (float[]){'a', 'b', 'c'}},
                           {QM_FLOAT64, {2, {2, 1}}, (double[]){'d', 'e'}}};
    const char *labels = scratch_file("labels", "1\n2\n3\n4\n5\n", 10);
    char notes[16] = "";
    EXPECT_OK(qm_data_from_arrays(batches, 2, model, &data, &err));
    EXPECT_OK(qm_data_visit(data, labels, note, notes, &err));
    assert_string_equal(notes, "a1b2c3cd4e5");
    EXPECT_ERROR(qm_data_visit(data, labels, note, notes, &err), QM_ERR_IO,
                 "batch 0, samples 0 to 1: the callback failed");
    qm_data_free(data);

    batches[1].data = NULL;
    EXPECT_ERROR(qm_data_from_arrays(batches, 2, model, &data, &err), QM_ERR_ARGUMENT, "batch 1");
    assert_null(data);
    qm_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_makes_the_round_trip_and_no_part_of_it_loads),
        cmocka_unit_test(batches_are_cut_padded_and_labelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
