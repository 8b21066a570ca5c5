/* Which files of a folder are read, in what order, and how their samples join. */
#include <unistd.h>

#include "data/data_files.h"

static const qm_port any_row = {"x", QM_FLOAT32, .shape = {2, {1, QM_UNKNOWN}}};

TEST(files_come_in_bytewise_order_without_the_strays)
{
    static const char *const names[] = {"order/10.npy",  "order/9.NPY",     "order/Z.npy",
                                        "order/a/z.npy", "order/a b/c.npy", "order/\xc3\xa9.npy"};
    for (size_t i = QM_COUNT(names); i-- > 0;)
        save_ramp(names[i], QM_FLOAT32, i % 2 ? "[1,2]" : "[1,5]", (double)i);
    save_text("order/._9.npy", "a resource fork");
    save_text("order/.cache/x.npy", "hidden with its folder");
    save_text("order/Thumbs.db", "stray");
    save_text("order/labels.txt", "stray");

    qm_data *data = must_open(scratch_path("order/"), &any_row, 1, NULL);
    assert_int_equal(qm_data_sample_count(data), QM_COUNT(names));
    for (size_t i = 0; i < QM_COUNT(names); i++) {
        const qm_sample sample = must_read(data);
        assert_string_equal(sample.place, scratch_path(names[i]));
        expect_elements(sample.inputs, &(double){(double)i}, 1, names[i]);
    }
    qm_data_free(data);
}

TEST(the_files_decide_the_join)
{
    static const struct {
        const char *why, *first, *second;
        qm_join join;
        size_t samples, items;
    } cases[] = {
        {"a sample each", "[2,3]", "[2,3]", QM_JOIN_STACK, 2, 4},
        {"a stack and a sample", "[3,2,3]", "[2,3]", QM_JOIN_STACK, 4, 8},
        {"a batch and a sample", "[3,3]", "[2,3]", QM_JOIN_BATCH, 3, 5},
    };
    const qm_port port = {"x", QM_FLOAT32, .shape = {2, {2, 3}}};
    qm_error err;
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        save_ramp("join/a.npy", QM_FLOAT32, cases[i].first, 0);
        save_ramp("join/b.npy", QM_FLOAT32, cases[i].second, 0);
        qm_data *data = must_open(scratch_path("join"), &port, 1, NULL);
        EXPECT(qm_data_join(data) == cases[i].join && qm_data_row_count(data) == cases[i].items &&
                   qm_data_sample_count(data) == cases[i].samples,
               "%s", cases[i].why);
        qm_data_free(data);
        EXPECT_OK(read_through(scratch_path("join"), &port, 1, NULL, &err));
    }
    save_ramp("join/b.npy", QM_FLOAT32, "[3,2,3]", 0);
    EXPECT_ERROR(read_through(scratch_path("join"), &port, 1, NULL, &err), QM_ERR_DATA,
                 "b.npy: is a stack of samples, but");
}

TEST(unusable_folders_are_named)
{
    save_text("empty/notes.txt", "no data");
    save_ramp("mixed/a.npy", QM_FLOAT32, "[1,2]", 0);
    save_grey_png("mixed/b.png", 0);
    save_text("deep/1/2/3/4/5/6/7/8/9/10/11/12/13/14/15/16/17/notes.txt", "no data");
    save_text("loop/notes.txt", "no data");
    assert_int_equal(symlink(".", scratch_path("loop/again")), 0);
    static const struct {
        const char *name;
        qm_status status;
        const char *words;
    } cases[] = {
        {"absent", QM_ERR_IO, "absent: cannot open"},
        {"empty", QM_ERR_DATA, "empty: the folder is empty of data"},
        {"mixed", QM_ERR_DATA, "mixes kinds of data, such as 'a.npy' and 'b.png'"},
        {"empty", QM_ERR_DATA, "only files such as 'notes.txt'"},
        {"loop", QM_ERR_DATA, "loop/again: is the same folder as"},
        {"deep", QM_ERR_UNSUPPORTED, "more than 16 folders deep"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        EXPECT_ERROR(read_through(scratch_path(cases[i].name), &any_row, 1, NULL, &err),
                     cases[i].status, cases[i].words);
    }
}

TEST(a_file_that_changes_after_opening_is_refused)
{
    const qm_port port = {"x", QM_FLOAT32, .shape = {1, {QM_UNKNOWN}}};
    qm_data *data = must_open(save_ramp("grows.npy", QM_FLOAT32, "[2]", 0), &port, 1, NULL);
    save_ramp("grows.npy", QM_FLOAT32, "[3]", 0);
    qm_error err;
    qm_sample sample;
    EXPECT_ERROR(qm_data_next(data, &sample, &err), QM_ERR_IO, "changed");
    qm_data_free(data);
}

/* A TensorProto of one uint8 in shape [1], with a name of one letter. */
static void save_proto(const char *file, char name, uint8_t value)
{
    const uint8_t fields[] = {0x08, 1, 0x10, QM_UINT8, 0x42, 1, (uint8_t)name, 0x4a, 1, value};
    save_bytes(file, fields, sizeof fields);
}

TEST(protos_without_the_names_go_by_number)
{
    qm_port ports[11];
    for (size_t i = 0; i < QM_COUNT(ports); i++) {
        char file[32];
        (void)snprintf(file, sizeof file, "numbered/input_%zu.pb", i);
        save_proto(file, '?', (uint8_t)i);
        ports[i] = (qm_port){"x", QM_INT32, .shape = {1, {1}}};
    }
    save_proto("numbered/output_0.pb", '?', 99);
    qm_data *data = must_open(scratch_path("numbered"), ports, QM_COUNT(ports), NULL);
    assert_int_equal(qm_data_join(data), QM_JOIN_NONE);
    const qm_sample sample = must_read(data);
    for (size_t i = 0; i < QM_COUNT(ports); i++)
        assert_int_equal(qm_tensor_int(&sample.inputs[i], 0), i);
    qm_data_free(data);

    qm_error err;
    EXPECT_ERROR(read_through(scratch_path("numbered"), ports, 2, NULL, &err), QM_ERR_DATA,
                 "holds 11 tensors, but the model has 2 inputs");
}

TEST(protos_go_by_name_and_each_folder_is_a_sample)
{
    const qm_port ports[] = {{"a", QM_UINT8, .shape = {1, {1}}},
                             {"b", QM_UINT8, .shape = {1, {1}}}};
    save_proto("named/test_data_set_0/input_0.pb", 'b', 1);
    save_proto("named/test_data_set_0/input_1.pb", 'a', 0);
    save_proto("named/test_data_set_1/input_0.pb", 'a', 2);
    save_proto("named/test_data_set_1/input_1.pb", 'b', 3);
    qm_data *data = must_open(scratch_path("named"), ports, 2, NULL);
    assert_int_equal(qm_data_join(data), QM_JOIN_STACK);
    assert_int_equal(qm_data_row_count(data), 2);
    for (int i = 0; i < 2; i++) {
        const qm_sample sample = must_read(data);
        assert_int_equal(qm_tensor_int(&sample.inputs[0], 0), 2 * i);
        assert_int_equal(qm_tensor_int(&sample.inputs[1], 0), 2 * i + 1);
    }
    qm_data_free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_come_in_bytewise_order_without_the_strays),
        cmocka_unit_test(the_files_decide_the_join),
        cmocka_unit_test(unusable_folders_are_named),
        cmocka_unit_test(a_file_that_changes_after_opening_is_refused),
        cmocka_unit_test(protos_without_the_names_go_by_number),
        cmocka_unit_test(protos_go_by_name_and_each_folder_is_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
