/* Labels files as people write them. */
#include "data/data_files.h"
#include "data/labels.h"

/* Reads `text` as the labels of "a b.png", "cat/1.png" and "dog/1.png". */
static qm_status label_images(const char *text, int64_t **classes, qm_error *err)
{
    save_grey_png("photos/a b.png", 0);
    save_grey_png("photos/cat/1.png", 0);
    save_grey_png("photos/dog/1.png", 0);
    const qm_port port = {"x", QM_FLOAT32, .shape = {4, {2, 1, 1, 1}}};
    const qm_data_options options = {.size = sizeof options, .preprocess = QM_PREPROCESS_RAW};
    qm_data *data = must_open(scratch_path("photos"), &port, 1, &options);
    const qm_status status = qm_labels_read(save_text("labels.txt", text), data, classes, err);
    qm_data_free(data);
    return status;
}

TEST(every_manner_gives_the_same_classes)
{
    static const struct {
        const char *why, *text;
    } cases[] = {
        {"in order", "7\n0\n12\n"},
        {"no last line end", "7\n0\n12"},
        {"BOM, CRLF and blank lines", "\xef\xbb\xbf"
                                      "7\r\n\r\n 0 \r\n12\r\n\r\n"},
        {"CR alone", "7\r0\r12\r"},
        {"a header", "\nlabel\n7\n0\n12\n"},
        {"a title above the header", "sep=;\nMy photos\n\nlabel\n7\n0\n12\n"},
        {"by name", "dog/1.png 12\na b.png 7\ncat/1.png 0\n"},
        {"absent images and repeats", "x.png 1\na b.png 7\na b.png 7\ncat/1.png 0\ndog/1.png 12"},
        {"tabs and ./", "./a b.png\t7\n./cat/1.png\t\t0\n./dog/1.png \t12\n"},
        {"a spreadsheet's", "file,class,\n\"a b.png\",\"7\",\ncat/1.png, 0\ndog/1.png;12\n,,\n"},
        {"Windows paths", ".\\a b.png 7\ncat\\1.png 0\ndog\\1.png 12\n"},
        {"numpy.savetxt()", "# y\n7.000000000000000000e+00\n0.000000000000000000e+00\n1.2e+01\n"},
        {"a column of floats", "7.0\n0.000\n12.\n"},
        {"a path goes before a file name", "a b.png 7\n1.png 0\ndog/1.png 12\n"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        int64_t *classes;
        EXPECT(label_images(cases[i].text, &classes, &err) == QM_OK, "%s: %s", cases[i].why,
               err.message);
        EXPECT(classes[0] == 7 && classes[1] == 0 && classes[2] == 12, "%s", cases[i].why);
        free(classes);
    }
}

TEST(mistakes_are_named_with_their_line)
{
    static const struct {
        const char *text;
        qm_status status;
        const char *words;
    } cases[] = {
        {"", QM_ERR_DATA, "has no labels"},
        {"cat\ndog\n", QM_ERR_DATA, "has no labels; each line must end in a whole number"},
        {"1\n", QM_ERR_DATA, "has 1 labels, but the data has 3 items"},
        {"1\n2\n3\n4\n", QM_ERR_DATA, "has 4 labels"},
        {"-1\n2\n3\n", QM_ERR_FORMAT, "labels.txt:1: '-1' is not a class"},
        {"1\r\n\r\ncat\r\n", QM_ERR_FORMAT, "labels.txt:3: 'cat' is not a class"},
        {"1\n2.5\n", QM_ERR_FORMAT, "labels.txt:2: '2.5'"},
        {"1\n2.000\n", QM_ERR_FORMAT, "labels.txt:2: '2.000' could be 2 or 2000"},
        {"1\n.\n", QM_ERR_FORMAT, "labels.txt:2: '.' is not a class"},
        {"a b 1\n", QM_ERR_DATA, "no label for 'a b.png'; its first name is 'a b'"},
        {"1\n99999999999999999999\n", QM_ERR_FORMAT, "labels.txt:2:"},
        {"a b.png 1\n2\n", QM_ERR_FORMAT, "labels.txt:2: has no name before its class"},
        {"a b.png 1\na b.png 2\n", QM_ERR_FORMAT, "has another class on line 1"},
        {"a b.png 1\ncat/1.png 2\n", QM_ERR_DATA, "no label for 'dog/1.png'"},
        {"a b.png 1\n1.png 2\n", QM_ERR_DATA, "could be 'cat/1.png' or 'dog/1.png'"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {""};
        int64_t *classes;
        EXPECT_ERROR(label_images(cases[i].text, &classes, &err), cases[i].status, cases[i].words);
        assert_null(classes);
    }
}

TEST(arrays_take_a_class_for_each_row)
{
    qm_error err;
    int64_t *classes;
    const qm_port port = {"x", QM_FLOAT32, .shape = {2, {QM_UNKNOWN, 4}}};
    qm_data *data = must_open(save_ramp("x.npy", QM_FLOAT32, "[2,4]", 0), &port, 1, NULL);
    EXPECT_OK(qm_labels_read(save_text("rows.txt", "3\n5\n"), data, &classes, &err));
    assert_int_equal(classes[1], 5);
    free(classes);
    EXPECT_ERROR(qm_labels_read(save_text("rows.txt", "a 3\nb 5\n"), data, &classes, &err),
                 QM_ERR_DATA, "the data is not images");
    EXPECT_ERROR(qm_labels_read(save_bytes("rows.txt", "3\0\n\0", 4), data, &classes, &err),
                 QM_ERR_FORMAT, "UTF-16");
    qm_data_free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_manner_gives_the_same_classes),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(arrays_take_a_class_for_each_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
