/* How the shapes of arrays and inputs decide the samples. */
#include "data/data_files.h"
#include "data/split.h"

typedef struct {
    const char *ports[2], *arrays[2]; /* the second of each may be absent */
} shapes;

static qm_status plan(const shapes *given, qm_split *split, qm_error *err)
{
    qm_port ports[2] = {{"a", .dtype = QM_FLOAT32}, {"b", .dtype = QM_FLOAT32}};
    qm_shape arrays[2];
    size_t count = 0;
    for (; count < 2 && given->ports[count]; count++) {
        ports[count].shape = shape_from_text(given->ports[count]);
        arrays[count] = shape_from_text(given->arrays[count]);
    }
    return qm_split_plan(ports, arrays, count, split, err);
}

TEST(shapes_decide_the_samples)
{
    static const struct {
        const char *why;
        shapes given;
        qm_split want;
    } cases[] = {
        {"one more axis", {{"[1,4]"}, {"[5,1,4]"}}, {QM_JOIN_STACK, 5, 5, 1, false}},
        {"a stack of batches", {{"[?,4]"}, {"[5,2,4]"}}, {QM_JOIN_STACK, 5, 10, 2, false}},
        {"a stack of scalars", {{"[]"}, {"[5]"}}, {QM_JOIN_STACK, 5, 5, 1, false}},
        {"a scalar is repeated",
         {{"[1,4]", "[]"}, {"[5,1,4]", "[]"}},
         {QM_JOIN_STACK, 5, 5, 1, false}},
        {"fits as it is", {{"[2,4]"}, {"[2,4]"}}, {QM_JOIN_NONE, 1, 2, 2, false}},
        {"a small open batch", {{"[?,4]"}, {"[9,4]"}}, {QM_JOIN_NONE, 1, 9, 9, false}},
        {"an empty tensor", {{"[?,4]"}, {"[0,4]"}}, {QM_JOIN_NONE, 1, 0, 0, false}},
        {"unknown rank", {{"[...]"}, {"[9,262144]"}}, {QM_JOIN_NONE, 1, 9, 9, false}},
        {"a fixed batch", {{"[4,2]"}, {"[9,2]"}}, {QM_JOIN_BATCH, 3, 9, 4, true}},
        {"less than a fixed batch", {{"[4,2]"}, {"[1,2]"}}, {QM_JOIN_BATCH, 1, 1, 4, true}},
        {"open beside fixed", {{"[?,2]", "[4]"}, {"[9,2]", "[9]"}}, {QM_JOIN_BATCH, 3, 9, 4, true}},
        {"a large open batch", {{"[?,?]"}, {"[9,262144]"}}, {QM_JOIN_BATCH, 5, 9, 2, false}},
        {"rows beyond a piece", {{"[?,?]"}, {"[3,1000000]"}}, {QM_JOIN_BATCH, 3, 3, 1, false}},
        {"first axes differ",
         {{"[?,?]", "[?]"}, {"[9,262144]", "[2]"}},
         {QM_JOIN_NONE, 1, 1, 1, false}},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        qm_split got;
        const qm_split *want = &cases[i].want;
        EXPECT(plan(&cases[i].given, &got, &err) == QM_OK, "%s: %s", cases[i].why, err.message);
        EXPECT(got.join == want->join && got.samples == want->samples && got.items == want->items &&
                   got.rows == want->rows && got.pads == want->pads,
               "%s: join %d, %zu samples, %zu items, %zu rows", cases[i].why, got.join, got.samples,
               got.items, got.rows);
    }
}

TEST(shapes_that_cannot_fit_are_named)
{
    static const struct {
        shapes given;
        const char *words;
    } cases[] = {
        {{{"[?,3,8]"}, {"[2,8,3]"}}, "'a' takes shape [?,3,8], but the data has shape [2,8,3]"},
        {{{"[1,3,8]"}, {"[3,8]"}}, "'a' takes shape [1,3,8], but the data has shape [3,8]"},
        {{{"[1,4]"}, {"[5,2,4]"}}, "a stack of samples of shape [2,4]"},
        {{{"[1,4]"}, {"[0,1,4]"}}, "no samples"},
        {{{"[2,4]"}, {"[0,4]"}}, "no samples"},
        {{{"[4]", "[4]"}, {"[5,4]", "[6,4]"}}, "the data for 'b' has shape [6,4]"},
        {{{"[2]", "[3]"}, {"[6]", "[6]"}}, "'b' takes shape [3]"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {""};
        qm_split split;
        EXPECT_ERROR(plan(&cases[i].given, &split, &err), QM_ERR_DATA, cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_decide_the_samples),
        cmocka_unit_test(shapes_that_cannot_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
