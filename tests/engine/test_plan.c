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

static size_t count_steps(const rig *r, const char *kernel)
{
    size_t count = 0;
    const qm_step_facts *step;
    for (size_t i = 0; (step = qm_engine_step(r->fast, i)); i++)
        count += strcmp(step->kernel, kernel) == 0;
    return count;
}

/* `b` and `x` outlive the first plan, `k` is known to it, and `q` waits for a second shape. */
static const char chosen_rows[] =
    "a = Add x y; b = Relu a; k = Shape x; m = Greater y 0; r = Compress b m axis=0;"
    "t = Transpose x; p = MatMul r t; c = Compress p m axis=1; u = Transpose c; q = MatMul u r;"
    "out q b k x p";

TEST(layers_after_a_shape_that_depends_on_data_get_fast_steps)
{
    rig r;
    qm_error err = {0};
    const qm_tensor declared[] = {{QM_FLOAT32, {2, {8, 8}}, NULL}, {QM_FLOAT32, {1, {8}}, NULL}};
    start(&r, chosen_rows);
    EXPECT_OK(qm_engine_plan(r.fast, declared, &err));
    assert_int_equal(count_steps(&r, "deferred"), 4);
    expect_agreement(&r, declared[0].shape, declared[1].shape);
    assert_int_equal(count_steps(&r, "deferred"), 0);
    assert_int_equal(count_steps(&r, "gemm_f32") + count_steps(&r, "vector_f32"), 2);
    for (int64_t run = 0; run < 60; run++) {
        const int64_t side = 1 + run / 8;
        expect_agreement(&r, (qm_shape){2, {side, side}}, (qm_shape){1, {side}});
    }
    stop(&r);
}

/* The second output is a view of an input, which from the second run on is the engine's memory. */
TEST(the_outputs_of_a_sequel_can_be_the_next_inputs)
{
    rig r;
    start(&r, "m = Greater y 0; r = Compress x m axis=0; p = MatMul r x; s = Shape p;"
              "v = Reshape x s; out p v");
    qm_error err = {0};
    float numbers[] = {1, 1, 0, 1}, ones[] = {1, 1};
    qm_tensor inputs[] = {{QM_FLOAT32, {1, {2}}, ones}, {QM_FLOAT32, {2, {2, 2}}, numbers}};
    static const struct {
        size_t fed_back;
        float corner;
    } runs[] = {{0, 2}, {1, 4}, {1, 4}, {0, 4}, {0, 8}, {0, 16}};
    for (size_t i = 0; i < QM_COUNT(runs); i++) {
        const qm_tensor *outputs;
        EXPECT_OK(qm_engine_run(r.fast, inputs, &outputs, &err));
        assert_true(qm_tensor_double(&outputs[0], 1) == runs[i].corner);
        assert_true(qm_tensor_double(&outputs[1], 1) == runs[i].corner / 2);
        inputs[1] = outputs[runs[i].fed_back];
    }
    stop(&r);
}

TEST(a_long_chain_of_such_shapes_ends_on_the_reference)
{
    enum { LINKS = 40 };
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    EXPECT(out, "out of memory");
    (void)fputs("p0 = Identity x; m = Equal y y; e = EyeLike x;", out);
    for (int i = 0; i < LINKS; i++)
        (void)fprintf(out, "r%d = Compress p%d m axis=0; p%d = MatMul r%d e;", i, i, i + 1, i);
    (void)fprintf(out, "out p%d", LINKS);
    assert_int_equal(fclose(out), 0);

    rig r;
    start(&r, text);
    expect_agreement(&r, (qm_shape){2, {8, 8}}, (qm_shape){1, {8}});
    assert_int_equal(count_steps(&r, "gemm_f32"), 32);
    stop(&r);
    free(text);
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
        cmocka_unit_test(layers_after_a_shape_that_depends_on_data_get_fast_steps),
        cmocka_unit_test(the_outputs_of_a_sequel_can_be_the_next_inputs),
        cmocka_unit_test(a_long_chain_of_such_shapes_ends_on_the_reference),
        cmocka_unit_test(thousands_of_live_tensors_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
