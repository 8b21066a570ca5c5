/* Scopes and builders. tests/interop runs a model that a builder changed. */
#include <qmill/patterns.h>

#include "support/sketch.h"

#define NAMES(...) (const char *[]){__VA_ARGS__}, QM_COUNT(((const char *[]){__VA_ARGS__}))
#define FORMAT(...) (&(qm_number_format){sizeof(qm_number_format), __VA_ARGS__})
#define NODE(operator, output, ...)                                                                \
    {                                                                                              \
        NULL, operator, NAMES(__VA_ARGS__), NAMES(output), .attribute_count = 0                    \
    }

static qm_pattern_scope *scope_of(const qm_pattern_scope *outer, qm_builder_fn *build, void *user)
{
    qm_error err;
    qm_pattern_scope *scope;
    const qm_custom_pattern pattern = {"LeakyRelu(Mul(*, const))", build, user};
    EXPECT_OK(qm_pattern_scope_create(outer, &pattern, 1, &scope, &err));
    return scope;
}

/* On success the message lists each node as "Op: reason;". */
static qm_status dispatch(const qm_pattern_scope *scope, qm_error *err)
{
    qm_model *model =
        sketch_model("m = Mul x[1,4] 3; t = LeakyRelu m alpha=0.5; y = Sin t; out y[1,4]");
    const qm_quantize_options options = {sizeof options, .patterns = scope};
    const qm_inspection *result;
    *err = (qm_error){0};
    const qm_status status = qm_inspect(model, &options, &result, err);
    for (size_t i = 0; status == QM_OK && i < result->node_count; i++)
        qm_error_append(err, "%s: %s;", result->nodes[i]->op, result->nodes[i]->reason);
    qm_report_free(result);
    qm_model_free(model);
    return status;
}

static void expect_dispatch(const qm_pattern_scope *scope, qm_status status, const char *words)
{
    qm_error err;
    EXPECT(dispatch(scope, &err) == status && strstr(err.message, words), "wanted '%s', got '%s'",
           words, err.message);
}

/* It drops the status, which must not let a bad plan pass. */
static qm_status follow(void *plan, qm_group *group, qm_error *err)
{
    if (plan)
        (void)qm_group_accept(group, plan, err);
    return QM_OK;
}

static void expect_plan(qm_group_plan plan, qm_status status, const char *words)
{
    plan.size = sizeof plan;
    qm_pattern_scope *scope = scope_of(NULL, follow, &plan);
    expect_dispatch(scope, status, words);
    qm_pattern_scope_free(scope);
}

TEST(patterns_are_checked_when_they_are_registered)
{
    static const struct {
        qm_custom_pattern pattern;
        qm_status status;
        const char *words;
    } cases[] = {
        {{"Relu(", follow, NULL}, QM_ERR_FORMAT, "patterns[1]: pattern 'Relu(': expected"},
        {{"Relu(Cnov)", follow, NULL}, QM_ERR_FORMAT, "the nearest is 'Conv'"},
        {{"*", follow, NULL}, QM_ERR_FORMAT, "expected an operator"},
        {{"Relu", NULL, NULL}, QM_ERR_ARGUMENT, "`build` is NULL"},
        {{NULL, follow, NULL}, QM_ERR_ARGUMENT, "`match` is NULL"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        const qm_custom_pattern patterns[] = {{"Conv", follow, NULL}, cases[i].pattern};
        qm_error err;
        qm_pattern_scope *scope;
        EXPECT_ERROR(qm_pattern_scope_create(NULL, patterns, 2, &scope, &err), cases[i].status,
                     cases[i].words);
        assert_null(scope);
    }
}

TEST(the_innermost_scope_that_accepts_wins_and_leaves_the_outer_as_it_was)
{
    qm_group_plan first = {sizeof first, .name = "outer"}, second = {sizeof first, .name = "inner"};
    qm_pattern_scope *outer = scope_of(NULL, follow, &first);
    qm_pattern_scope *inner = scope_of(outer, follow, &second);
    qm_pattern_scope *declining = scope_of(outer, follow, NULL);
    expect_dispatch(inner, QM_OK, "Mul: it matches inner");
    qm_pattern_scope_free(inner);
    expect_dispatch(outer, QM_OK, "Mul: it matches outer");
    qm_pattern_scope_free(outer);
    expect_dispatch(declining, QM_OK, "Mul: it matches outer");
    qm_pattern_scope_free(declining);
    expect_dispatch(NULL, QM_OK, "Mul: an input comes in float");
}

static qm_status describe(void *user, qm_group *group, qm_error *err)
{
    (void)user;
    const qm_node_info *last = qm_group_node(group, 0), *mul = qm_group_node(group, 1);
    const qm_value_info *factor, *result, *beyond;
    assert_null(qm_group_node(group, 2));
    assert_int_equal(qm_group_value(group, "y", &beyond, NULL), QM_ERR_ARGUMENT);
    QM_TRY(qm_group_value(group, mul->inputs[1], &factor, err));
    QM_TRY(qm_group_value(group, last->outputs[0], &result, err));
    QM_TRY(qm_group_value(group, result->readers[0]->outputs[0], &beyond, err));
    return QM_FAIL(err, QM_ERR_CANCELLED, "%s=%g factor=%g %s->%s output=%d opset=%d",
                   last->attributes[0].name, last->attributes[0].floats[0],
                   *(const float *)factor->tensor.data, result->producer->op, beyond->producer->op,
                   beyond->is_output, (int)qm_group_opset(group));
}

TEST(a_builder_reads_the_graph_and_its_failure_reaches_the_caller)
{
    qm_pattern_scope *scope = scope_of(NULL, describe, NULL);
    expect_dispatch(scope, QM_ERR_CANCELLED,
                    "sketch.onnx: node 't': the builder for 'LeakyRelu(Mul(*, const))': "
                    "alpha=0.5 factor=3 LeakyRelu->Sin output=1 opset=21");
    qm_pattern_scope_free(scope);
}

TEST(a_replacement_takes_the_place_of_the_match)
{
    const qm_node_info nodes[] = {NODE("Mul", "y", "x", "3"), NODE("Max", "t", "y", "zero")};
    const qm_constant zero = {"zero", {QM_FLOAT32, .data = &(float){0}}};
    expect_plan((qm_group_plan){.name = "it", .nodes = nodes, 2, &zero, 1}, QM_OK,
                "Mul: it matches it, from a builder;Max: it matches it, from a builder;Sin");
}

TEST(a_bad_replacement_is_refused)
{
    const qm_attribute to_int = {"to", .ints = &(int64_t){QM_INT32}}, empty = {.name = "alpha"};
    const struct {
        qm_node_info nodes[2];
        const char *words;
    } cases[] = {
        {{NODE("Rleu", "t", "x")}, "nodes[0]: there is no operator 'Rleu'"},
        {{NODE("com.microsoft.QGemm", "t", "x")}, "it needs a standard operator"},
        {{NODE("Relu", "t", "m")}, "'m' is not an input of the group"},
        {{NODE("Relu", "a", "t"), NODE("Relu", "t", "a")}, "'t' is not an input of the group"},
        {{NODE("Add", "t", "x")}, "input 1 is missing"},
        {{NODE("Relu", "other", "x")}, "its last node must produce 't'"},
        {{NODE("Relu", "x", "x")}, "'x' is defined twice"},
        {{NODE("Relu", "t", "3")}, "'t' must have rank 2, not 0"},
        {{NODE("Relu", "a", "x"), NODE("Relu", "t", "x")}, "nodes[0]: nothing reads it"},
        {{{NULL, "Cast", NAMES("x"), NAMES("t"), &to_int, 1}}, "'t' must be float32, not int32"},
        {{{NULL, "Elu", NAMES("x"), NAMES("t"), &empty, 1}}, "attributes[0]: it needs a name and"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        const qm_node_info *nodes = cases[i].nodes;
        expect_plan((qm_group_plan){.nodes = nodes, .node_count = nodes[1].op ? 2 : 1},
                    QM_ERR_FORMAT, cases[i].words);
    }
}

TEST(bad_formats_are_refused)
{
    const struct {
        qm_group_plan plan;
        const char *words;
    } cases[] = {
        {{.input = FORMAT(.dtype = QM_FLOAT64)}, "input: the type is not"},
        {{.output = FORMAT(QM_INT8, -200, .max = 127)}, "output: a range of int8 lies within"},
        {{.bias = FORMAT(.dtype = QM_INT32)}, "bias: an int32 bias needs integer inputs"},
        {{.weight = FORMAT(.dtype = QM_INT8)}, "it has no constant weights"},
        {{.input = FORMAT(.dtype = QM_UINT8), .shared_output = true}, "a shared output needs"},
        {{.root = "Conv"}, "the group has no 'Conv'"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++)
        expect_plan(cases[i].plan, QM_ERR_FORMAT, cases[i].words);
    expect_plan((qm_group_plan){.weight = &(qm_number_format){.dtype = QM_INT8}}, QM_ERR_ARGUMENT,
                "weight: the options' `size` is not set");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_are_checked_when_they_are_registered),
        cmocka_unit_test(the_innermost_scope_that_accepts_wins_and_leaves_the_outer_as_it_was),
        cmocka_unit_test(a_builder_reads_the_graph_and_its_failure_reaches_the_caller),
        cmocka_unit_test(a_replacement_takes_the_place_of_the_match),
        cmocka_unit_test(a_bad_replacement_is_refused),
        cmocka_unit_test(bad_formats_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
