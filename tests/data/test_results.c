/* Joining outputs into a .npz file. */
#include <glob.h>
#include <string.h>
#include <time.h>

#include "data/data_files.h"
#include "data/results.h"

typedef struct {
    const char *shape; /* of the output; NULL if there is no such sample */
    size_t rows, padding;
} step;

/* Adds samples whose outputs all count up from 0, on through the samples. */
static qm_results *collect(const char *path, const qm_port *ports, size_t port_count, qm_join join,
                           const step steps[2])
{
    qm_error err;
    qm_results *results;
    EXPECT_OK(qm_results_open(path, ports, port_count, join, &results, &err));
    int next = 0;
    for (size_t i = 0; i < 2 && steps[i].shape; i++) {
        double room[16];
        const qm_tensor output = {ports[0].dtype, shape_from_text(steps[i].shape), room};
        for (size_t at = 0; at < qm_tensor_count(&output); at++)
            qm_store_int(output.dtype, room, at, next++);
        const qm_sample sample = {.rows = steps[i].rows, .padding = steps[i].padding};
        EXPECT_OK(qm_results_add(results, &sample, (qm_tensor[]){output, output, output}, &err));
    }
    return results;
}

static void commit(qm_results *results)
{
    qm_error err;
    EXPECT_OK(qm_results_commit(results, &err));
    qm_results_free(results);
}

static void expect_array(const char *path, const char *key, const char *shape, const double *want,
                         const char *why)
{
    qm_data *data = must_open(path, &(qm_port){key, QM_FLOAT32, .shape.rank = QM_UNKNOWN}, 1, NULL);
    const qm_tensor *array = must_read(data).inputs;
    EXPECT(strcmp(qm_shape_text(&array->shape).text, shape) == 0, "%s: shape %s", why,
           qm_shape_text(&array->shape).text);
    expect_elements(array, want, qm_tensor_count(array), why);
    qm_data_free(data);
}

static const qm_port port = {"y", .dtype = QM_FLOAT32};
static const step two_scalars[] = {{"[]", 1, 0}, {"[]", 1, 0}};

TEST(outputs_join_as_their_shapes_allow)
{
    static const struct {
        const char *why;
        qm_join join;
        step steps[2];
        const char *key, *shape;
        double want[4];
    } cases[] = {
        {"one sample stands", QM_JOIN_NONE, {{"[2]", 1, 0}}, "y", "[2]", {0, 1}},
        {"a scalar stands", QM_JOIN_NONE, {{"[]", 1, 0}}, "y", "[]", {0}},
        {"a stack", QM_JOIN_STACK, {{"[2]", 2, 0}, {"[2]", 2, 0}}, "y", "[2,2]", {0, 1, 2, 3}},
        {"empty outputs", QM_JOIN_STACK, {{"[0]", 1, 0}, {"[0]", 1, 0}}, "y", "[2,0]", {0}},
        {"shapes differ", QM_JOIN_STACK, {{"[1]", 1, 0}, {"[2]", 1, 0}}, "y/1", "[2]", {1, 2}},
        {"a short last piece",
         QM_JOIN_BATCH,
         {{"[2]", 2, 0}, {"[1]", 1, 0}},
         "y",
         "[3]",
         {0, 1, 2}},
        {"padding goes", QM_JOIN_BATCH, {{"[2]", 2, 1}, {"[2]", 2, 1}}, "y", "[2]", {0, 2}},
        {"not by rows", QM_JOIN_BATCH, {{"[]", 2, 0}, {"[]", 2, 1}}, "y", "[2]", {0, 1}},
        {"by rows only by chance",
         QM_JOIN_BATCH,
         {{"[2]", 2, 0}, {"[2]", 1, 0}},
         "y",
         "[2,2]",
         {0, 1, 2, 3}},
        {"rows differ", QM_JOIN_BATCH, {{"[2,1]", 2, 0}, {"[2,2]", 2, 1}}, "y/1", "[1,2]", {2, 3}},
    };
    const char *path = scratch_path("joined.npz");
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        commit(collect(path, &port, 1, cases[i].join, cases[i].steps));
        expect_array(path, cases[i].key, cases[i].shape, cases[i].want, cases[i].why);
    }
}

TEST(any_name_is_a_key_and_bfloat16_is_widened)
{
    const qm_port ports[] = {{"../a:0", .dtype = QM_BFLOAT16},
                             {"/\xc3\xa9/", .dtype = QM_BFLOAT16},
                             {"../a:0", .dtype = QM_BFLOAT16}};
    const char *path = scratch_path("names.npz");
    commit(collect(path, ports, QM_COUNT(ports), QM_JOIN_STACK, two_scalars));
    for (size_t i = 0; i < QM_COUNT(ports); i++)
        expect_array(path, ports[i].name, "[2]", (double[]){0, 1}, ports[i].name);
}

TEST(the_bytes_do_not_depend_on_the_clock)
{
    static const char *const zones[] = {"UTC0", "EAST-11"};
    qm_error err;
    qm_bytes files[2];
    for (size_t i = 0; i < 2; i++) {
        setenv("TZ", zones[i], 1);
        tzset();
        commit(collect(scratch_path(zones[i]), &port, 1, QM_JOIN_STACK, two_scalars));
        EXPECT_OK(qm_file_map(scratch_path(zones[i]), &files[i], &err));
    }
    assert_int_equal(files[0].size, files[1].size);
    assert_memory_equal(files[0].data, files[1].data, files[0].size);
    qm_file_unmap(&files[0]);
    qm_file_unmap(&files[1]);
}

TEST(nothing_changes_until_the_commit)
{
    const char *path = scratch_path("kept.npz");
    commit(collect(path, &port, 1, QM_JOIN_STACK, two_scalars));
    qm_results *results = collect(path, &port, 1, QM_JOIN_NONE, (step[2]){{"[3]", 1, 0}});
    glob_t found;
    assert_int_equal(glob(scratch_path(".qmill*"), 0, NULL, &found), GLOB_NOMATCH);
    qm_results_free(results);
    expect_array(path, "y", "[2]", (double[]){0, 1}, "the earlier file");

    qm_error err;
    EXPECT_ERROR(
        qm_results_open(scratch_path("absent/y.npz"), &port, 1, QM_JOIN_NONE, &results, &err),
        QM_ERR_IO, "absent/y.npz: cannot write");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_join_as_their_shapes_allow),
        cmocka_unit_test(any_name_is_a_key_and_bfloat16_is_widened),
        cmocka_unit_test(the_bytes_do_not_depend_on_the_clock),
        cmocka_unit_test(nothing_changes_until_the_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
