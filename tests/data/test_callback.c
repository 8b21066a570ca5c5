/* Samples from the caller's own code. */
#include "data/data_files.h"

static const qm_port port = {"x", QM_FLOAT32, .shape = {1, {1}}};

/* Gives the sample's number as a float64. */
static qm_status give_index(void *user, size_t index, qm_tensor *inputs, qm_error *err)
{
    (void)err;
    *(double *)user = (double)index;
    inputs[0] = (qm_tensor){QM_FLOAT64, port.shape, user};
    return QM_OK;
}

static qm_status give_nothing(void *user, size_t index, qm_tensor *inputs, qm_error *err)
{
    (void)index, (void)inputs, (void)err;
    return *(qm_status *)user;
}

TEST(samples_are_converted_and_end_at_the_count)
{
    qm_error err;
    qm_data *data;
    double value;
    EXPECT_OK(qm_data_open_callback(give_index, &value, 2, &(qm_signature){&port, .port_count = 1},
                                    &data, &err));
    must_read(data);
    qm_sample sample = must_read(data);
    assert_int_equal(sample.inputs->dtype, QM_FLOAT32);
    expect_elements(sample.inputs, (double[]){1}, 1, "the second sample");
    EXPECT_OK(qm_data_next(data, &sample, &err));
    assert_null(sample.inputs);
    qm_data_free(data);
}

TEST(a_callback_that_gives_nothing_is_an_error)
{
    qm_error err;
    qm_data *data;
    qm_sample sample;
    qm_status answer = QM_ERR_IO;
    EXPECT_ERROR(qm_data_open_callback(give_nothing, &answer, 0,
                                       &(qm_signature){&port, .port_count = 1}, &data, &err),
                 QM_ERR_DATA, "no samples");
    assert_null(data);
    EXPECT_OK(qm_data_open_callback(give_nothing, &answer, 1,
                                    &(qm_signature){&port, .port_count = 1}, &data, &err));
    EXPECT_ERROR(qm_data_next(data, &sample, &err), QM_ERR_IO, "sample 0: the callback failed");
    answer = QM_OK;
    qm_data_rewind(data);
    EXPECT_ERROR(qm_data_next(data, &sample, &err), QM_ERR_ARGUMENT, "'x' has no data");
    qm_data_free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_converted_and_end_at_the_count),
        cmocka_unit_test(a_callback_that_gives_nothing_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
