/* Planning, where a model file would be a clumsy way to ask. The reference engine is the judge. */
#include <stdio.h>

#include "engine/engine.h"
#include "support/sketch.h"

enum { MOST_ELEMENTS = 64 };

typedef struct {
    qm_threads threads;
    qm_module *module;
    qm_engine *fast, *reference;
    rng source;
} rig;

static void start(rig *r, const char *text)
{
    qm_error err = {0};
    *r = (rig){.module = sketch(text), .source = {1}};
    EXPECT_OK(qm_ops_bind(r->module, &err));
    qm_engine_config config = {.isa = qm_isa_best(), .threads = &r->threads};
    EXPECT_OK(qm_engine_create(r->module, &config, &r->fast, &err));
    config.reference = true;
    EXPECT_OK(qm_engine_create(r->module, &config, &r->reference, &err));
}

static void stop(rig *r)
{
    qm_engine_free(r->fast);
    qm_engine_free(r->reference);
    qm_module_release(r->module);
}

/* The graph has two inputs. */
static void expect_agreement(rig *r, qm_shape first, qm_shape second)
{
    qm_error err = {0};
    float numbers[2][MOST_ELEMENTS];
    for (size_t i = 0; i < MOST_ELEMENTS; i++) {
        numbers[0][i] = (float)random_int(&r->source, -3, 3);
        numbers[1][i] = (float)random_int(&r->source, -3, 3);
    }
    const qm_tensor inputs[] = {{QM_FLOAT32, first, numbers[0]}, {QM_FLOAT32, second, numbers[1]}};
    const qm_tensor *got, *wanted;
    EXPECT_OK(qm_engine_run(r->fast, inputs, &got, &err));
    EXPECT_OK(qm_engine_run(r->reference, inputs, &wanted, &err));
    for (size_t i = 0; i < r->module->graph->outputs.count; i++) {
        assert_true(qm_shape_equal(&got[i].shape, &wanted[i].shape));
        for (size_t k = 0; k < qm_tensor_count(&wanted[i]); k++)
            assert_true(qm_tensor_double(&got[i], k) == qm_tensor_double(&wanted[i], k));
    }
}

TEST(it_plans_again_for_other_shapes_and_after_a_failure)
{
    static const qm_shape shapes[][2] = {
        {{2, {4, 8}}, {1, {8}}},    {{2, {4, 8}}, {2, {4, 1}}}, {{0}, {3, {2, 3, 4}}},
        {{2, {0, 8}}, {2, {1, 8}}}, {{2, {4, 8}}, {1, {8}}},
    };
    rig r;
    start(&r, "a = Add x y; b = Relu a; c = Mul b x; d = Identity c; s = Shape d; out d s x");
    for (size_t i = 0; i < QM_COUNT(shapes); i++) {
        qm_error err = {0};
        const qm_tensor misfits[] = {{QM_FLOAT32, {1, {3}}, NULL}, {QM_FLOAT32, {1, {4}}, NULL}};
        expect_agreement(&r, shapes[i][0], shapes[i][1]);
        assert_int_not_equal(qm_engine_plan(r.fast, misfits, &err), QM_OK);
        assert_non_null(strstr(err.message, "node 'a' (Add)"));
        assert_null(qm_engine_step(r.fast, 0));
    }
    stop(&r);
}

TEST(shapes_that_depend_on_data_change_from_run_to_run)
{
    rig r;
    start(&r, "a = Add x y; b = Relu a; i = NonZero b; j = Transpose i; s = Shape j; out j s");
    for (int run = 0; run < 8; run++)
        expect_agreement(&r, (qm_shape){2, {4, 8}}, (qm_shape){1, {8}});
    stop(&r);
}

/* Tensors of two sizes die in random order, which leaves more gaps than the planner tracks. */
TEST(thousands_of_live_tensors_do_not_overlap)
{
    enum { COUNT = 3000, STRIDE = 1237 };
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    EXPECT(out, "out of memory");
    (void)fputs("s0 = Add x y;", out);
    for (int i = 0; i < COUNT; i++)
        (void)fprintf(out, "t%d = Add %s %d;", i, i % 3 ? "x" : "y", i % 17);
    for (int i = 0; i < COUNT; i++)
        (void)fprintf(out, "v%d = Identity t%d; s%d = %s v%d s%d;", i, i * STRIDE % COUNT, i + 1,
                      i % 2 ? "Add" : "Sub", i, i);
    (void)fprintf(out, "out s%d", COUNT);
    assert_int_equal(fclose(out), 0);

    rig r;
    start(&r, text);
    expect_agreement(&r, (qm_shape){2, {8, 8}}, (qm_shape){1, {8}});
    stop(&r);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_plans_again_for_other_shapes_and_after_a_failure),
        cmocka_unit_test(shapes_that_depend_on_data_change_from_run_to_run),
        cmocka_unit_test(thousands_of_live_tensors_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
