/* Samples from .npy and .npz files. */
#include <math.h>
#include <string.h>

#include "data/data_files.h"

static const qm_port row_port = {"x", QM_FLOAT32, .shape = {2, {1, 3}}};
static const qm_port two_ports[] = {{"x", QM_FLOAT32, .shape = {2, {1, 3}}},
                                    {"rate", .dtype = QM_INT64}};

TEST(every_form_of_npy_gives_the_same_sample)
{
    static const struct {
        const char *why;
        int version;
        const char *header, elements[13];
    } cases[] = {
        {"plain", 1, "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }\n",
         "\1\0\2\0\3\0\4\0\5\0\6\0"},
        {"big-endian", 2, "{'descr': '>i2', 'fortran_order': False, 'shape': (2, 3), }",
         "\0\1\0\2\0\3\0\4\0\5\0\6"},
        {"Fortran order", 3, "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }",
         "\1\0\4\0\2\0\5\0\3\0\6\0"},
        {"another writer's manner", 1,
         "{\"shape\":(2L,3L),\"fortran_order\":False,\"descr\":\"|u1\"}", "\1\2\3\4\5\6"},
    };
    const qm_port port = {"x", QM_INT64, .shape = {1, {3}}};
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        const size_t size = strstr(cases[i].header, "u1") ? 6 : 12;
        const qm_bytes elements = {(const uint8_t *)cases[i].elements, size};
        qm_data *data = must_open(
            save_raw_npy("form.npy", cases[i].version, cases[i].header, elements), &port, 1, NULL);
        expect_elements(must_read(data).inputs, (double[]){1, 2, 3}, 3, cases[i].why);
        expect_elements(must_read(data).inputs, (double[]){4, 5, 6}, 3, cases[i].why);
        qm_data_free(data);
    }
}

TEST(bad_headers_are_named)
{
    static const struct {
        int version;
        qm_status status;
        const char *header, *words;
    } cases[] = {
        {1, QM_ERR_UNSUPPORTED, "{'descr':'|O'}", "pickled"},
        {1, QM_ERR_UNSUPPORTED, "{'descr':[('a','<f4')]}", "structured"},
        {1, QM_ERR_UNSUPPORTED, "{'descr':'<f16'}", "type 'f16'"},
        {4, QM_ERR_UNSUPPORTED, "{}", "version 4"},
        {1, QM_ERR_FORMAT, "{}", "no valid 'descr'"},
        {1, QM_ERR_FORMAT, "{'descr':'<f4'}", "no valid 'fortran_order'"},
        {1, QM_ERR_FORMAT, "{'descr':'<f4','fortran_order':False,'shape':(1,", "no valid 'shape'"},
        {1, QM_ERR_FORMAT, "{'descr':'<f4','fortran_order':False,'shape':(-1,)}", "negative"},
        {1, QM_ERR_FORMAT, "{'descr':'<f4','fortran_order':False,'shape':(1,3)}",
         "bad.npy: is truncated"},
        {1, QM_ERR_UNSUPPORTED,
         "{'descr':'<f4','fortran_order':False,'shape':(99999999999999999999,)}", "too large"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        const char *path = save_raw_npy("bad.npy", cases[i].version, cases[i].header,
                                        (qm_bytes){(const uint8_t *)"", 0});
        EXPECT_ERROR(read_through(path, &row_port, 1, NULL, &err), cases[i].status, cases[i].words);
    }
}

TEST(other_files_are_named)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"", "other.npy: is empty"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
        {"\x80\4pickled", "Python pickle"},
        {"PK\3\4 and no more", "truncated"},
        {"\1\2\3", "is not a .npy"},
        {"1,2,3\n", "but text; save its tokens or numbers"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        EXPECT_ERROR(read_through(save_text("other.npy", cases[i].text), &row_port, 1, NULL, &err),
                     QM_ERR_FORMAT, cases[i].words);
    }
}

TEST(types_convert_only_without_loss_of_meaning)
{
    static const struct {
        qm_dtype from, to;
        double first;
        const char *refusal; /* NULL if it converts */
    } cases[] = {
        {QM_FLOAT64, QM_FLOAT32, 0.5, NULL},
        {QM_FLOAT16, QM_FLOAT32, 0.5, NULL},
        {QM_INT32, QM_INT64, -1, NULL},
        {QM_INT64, QM_UINT8, 253, NULL},
        {QM_INT64, QM_UINT8, 254, "cannot hold the int64 value 256 of element [2]"},
        {QM_INT64, QM_UINT64, -1, "cannot hold the int64 value -1"},
        {QM_UINT8, QM_FLOAT32, 0, "takes float32, but the data is uint8"},
        {QM_FLOAT32, QM_INT64, 0, "takes int64, but the data is float32"},
        {QM_FLOAT64, QM_FLOAT32, 1e300, "element [0] is infinite"},
        {QM_FLOAT32, QM_FLOAT16, 1e6, "element [0] is infinite"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        const qm_port port = {"x", cases[i].to, .shape = {1, {3}}};
        const char *path = save_ramp("typed.npy", cases[i].from, "[3]", cases[i].first);
        if (cases[i].refusal) {
            EXPECT_ERROR(read_through(path, &port, 1, NULL, &err), QM_ERR_DATA, cases[i].refusal);
            continue;
        }
        qm_data *data = must_open(path, &port, 1, NULL);
        const qm_tensor *input = must_read(data).inputs;
        assert_int_equal(input->dtype, cases[i].to);
        expect_elements(input, &cases[i].first, 1, qm_dtype_name(cases[i].from));
        qm_data_free(data);
    }
}

TEST(a_nan_is_refused_with_its_place)
{
    const float values[] = {0, 1, 2, 3, 4, NAN};
    const char *path =
        save_raw_npy("nan.npy", 1, "{'descr':'=f4','fortran_order':False,'shape':(2,3)}",
                     (qm_bytes){(const uint8_t *)values, sizeof values});
    qm_error err;
    qm_sample sample;
    qm_data *data = must_open(path, &row_port, 1, NULL);
    must_read(data);
    EXPECT_ERROR(qm_data_next(data, &sample, &err), QM_ERR_DATA,
                 "nan.npy, sample 1: input 'x' (float32): element [0,2] is NaN");
    EXPECT_ERROR(qm_data_next(data, &sample, &err), QM_ERR_ARGUMENT, "rewound");
    qm_data_rewind(data);
    must_read(data);
    qm_data_free(data);
}

TEST(the_last_piece_of_a_fixed_batch_repeats_its_rows)
{
    const qm_port port = {"x", QM_FLOAT32, .shape = {2, {5, 1}}};
    qm_data *data = must_open(save_ramp("batch.npy", QM_FLOAT64, "[7,1]", 0), &port, 1, NULL);
    assert_int_equal(qm_data_row_count(data), 7);
    assert_int_equal(must_read(data).padding, 0);
    const qm_sample last = must_read(data);
    assert_int_equal(last.rows, 5);
    assert_int_equal(last.padding, 3);
    assert_non_null(strstr(last.place, "batch.npy, samples 5 to 6"));
    expect_elements(last.inputs, (double[]){5, 6, 5, 6, 5}, 5, "padded");
    qm_data_free(data);
}

static const char *save_two_inputs(const char *name, bool deflate)
{
    const char *x = save_ramp("x.npy", QM_FLOAT32, "[2,1,3]", 0);
    const char *rate = save_ramp("rate.npy", QM_INT32, "[]", 16000);
    return save_zip(name, deflate,
                    (const char *[]){"spare.npy", x, "rate.npy", rate, "x.npy", x, NULL});
}

TEST(npz_arrays_are_found_by_name_and_can_be_read_again)
{
    for (int deflate = 0; deflate < 2; deflate++) {
        qm_data *data = must_open(save_two_inputs("two.npz", deflate), two_ports, 2, NULL);
        for (int pass = 0; pass < 2; pass++, qm_data_rewind(data)) {
            must_read(data);
            const qm_sample second = must_read(data);
            expect_elements(&second.inputs[0], (double[]){3, 4, 5}, 3, "the stack");
            expect_elements(&second.inputs[1], (double[]){16000}, 1, "the repeated scalar");
        }
        qm_data_free(data);
    }
}

TEST(a_missing_array_is_named)
{
    qm_error err;
    const qm_port other = {"input", .dtype = QM_FLOAT32};
    const char *npy = save_ramp("one.npy", QM_FLOAT32, "[1,3]", 0);
    const char *torch = save_zip("t.pt", false, (const char *[]){"t/data.pkl", npy, NULL});
    EXPECT_ERROR(read_through(save_two_inputs("two.npz", false), &other, 1, NULL, &err),
                 QM_ERR_DATA, "no array for input 'input'; its keys are 'spare', 'rate', 'x'");
    EXPECT_ERROR(read_through(npy, two_ports, 2, NULL, &err), QM_ERR_DATA,
                 "the model has 2 inputs");
    EXPECT_ERROR(read_through(torch, &other, 1, NULL, &err), QM_ERR_FORMAT, "PyTorch");
}

TEST(a_changed_byte_in_an_npz_is_noticed)
{
    const char *npy = save_ramp("x.npy", QM_FLOAT32, "[100,1,3]", 0);
    const char *path = save_zip("flip.npz", false, (const char *[]){"x.npy", npy, NULL});
    FILE *file = fopen(path, "r+b");
    EXPECT(file && fseek(file, 600, SEEK_SET) == 0 && fputc(1, file) == 1 && fclose(file) == 0,
           "%s", path);
    qm_error err;
    EXPECT_ERROR(read_through(path, &row_port, 1, NULL, &err), QM_ERR_FORMAT, "is corrupt");
}

TEST(image_settings_are_not_ignored)
{
    qm_error err;
    const qm_data_options options = {.size = sizeof options, .bgr = true};
    const char *path = save_ramp("x.npy", QM_FLOAT32, "[1,3]", 0);
    EXPECT_ERROR(read_through(path, &row_port, 1, &options, &err), QM_ERR_DATA, "only to images");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_npy_gives_the_same_sample),
        cmocka_unit_test(bad_headers_are_named),
        cmocka_unit_test(other_files_are_named),
        cmocka_unit_test(types_convert_only_without_loss_of_meaning),
        cmocka_unit_test(a_nan_is_refused_with_its_place),
        cmocka_unit_test(the_last_piece_of_a_fixed_batch_repeats_its_rows),
        cmocka_unit_test(npz_arrays_are_found_by_name_and_can_be_read_again),
        cmocka_unit_test(a_missing_array_is_named),
        cmocka_unit_test(a_changed_byte_in_an_npz_is_noticed),
        cmocka_unit_test(image_settings_are_not_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
