#include "graph/rewrite.h"
#include "support/sketch.h"

static bool matches(const qm_module *module, const char *text, qm_match *match)
{
    qm_error err = {0};
    qm_pattern pattern;
    EXPECT_OK(qm_pattern_parse(text, &pattern, &err));
    return qm_pattern_match(&pattern, module->graph->last, match);
}

TEST(what_matches_the_last_node)
{
    static const struct {
        const char *why, *pattern, *graph;
        bool matches;
    } cases[] = {
        {"a chain", "Relu(Conv)", "a = Conv x; b = Relu a; out b", true},
        {"either operator", "Relu|Clip( Gemm|Conv )", "a = Conv x; b = Clip a 0; out b", true},
        {"a longer name", "Conv", "a = ConvTranspose x; out a", false},
        {"a shorter name", "ConvTranspose", "a = Conv x; out a", false},
        {"an input has no producer", "Relu(Conv)", "a = Relu x; out a", false},
        {"a wildcard needs a value", "Conv(*, *)", "a = Conv x; out a", false},
        {"a constant", "Conv(*, const)", "a = Conv x 2; out a", true},
        {"no constant", "Conv(*, const)", "a = Conv x w; out a", false},
        {"stored codes", "Conv(*, stored)", "w = DequantizeLinear 2 3; a = Conv x w; out a", true},
        {"fed codes", "Conv(*, stored)", "w = DequantizeLinear y 3; a = Conv x w; out a", false},
        {"Add commutes", "Add(Conv, const)", "a = Conv x; b = Add 2 a; out b", true},
        {"Sub does not", "Sub(Conv, const)", "a = Conv x; b = Sub 2 a; out b", false},
        {"both orders, nested", "Add(Mul(Exp, const), Mul)",
         "e = Exp x; a = Mul 2 e; b = Mul x x; c = Add b a; out c", true},
        {"a second reader", "Relu(Conv)", "a = Conv x; c = Neg a; b = Relu a; out b c", false},
        {"read twice", "Add(Conv, *)", "a = Conv x; b = Add a a; out b", false},
        {"a graph output", "Relu(Conv)", "a = Conv x; b = Relu a; out a b", false},
        {"sharing is allowed", "Relu(&Conv)", "a = Conv x; b = Relu a; out a b", true},
        {"another result is used", "Relu(TopK)", "a i = TopK x; b = Relu a; out i b", false},
        {"another result is unused", "Relu(TopK)", "a i = TopK x; b = Relu a; out b", true},
        {"not the first result", "Relu(Split)", "a i = Split x; b = Relu i; out b", false},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_module *m = sketch(cases[i].graph);
        qm_match match;
        EXPECT(matches(m, cases[i].pattern, &match) == cases[i].matches, "%s", cases[i].why);
        qm_module_release(m);
    }
}

TEST(terms_are_numbered_as_they_are_written)
{
    static const char *const names[] = {"c", "b", "a", "x", "2", "y"};
    qm_module *m = sketch("a = Conv x 2; b = Add y a; c = Relu b; out c");
    qm_match match;
    assert_true(matches(m, "Relu(Add(Conv(*, const), *))", &match));
    for (size_t i = 0; i < QM_COUNT(names); i++) {
        assert_string_equal(match.values[i]->name, names[i]);
        assert_ptr_equal(match.nodes[i], match.values[i]->producer);
    }
    qm_module_release(m);
}

TEST(a_read_from_a_subgraph_is_a_use)
{
    qm_module *m = sketch("a = Conv x; c = If x; b = Relu a; out b c");
    qm_match match;
    assert_true(matches(m, "Relu(Conv)", &match));
    qm_node_add_capture(maker_of(m, "c"), value_named(m, "a"));
    assert_false(matches(m, "Relu(Conv)", &match));
    qm_module_release(m);
}

#define EIGHT "*,*,*,*,*,*,*,*"

TEST(a_bad_pattern_is_refused_with_its_place)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"", "an operator at character 1"},
        {"*", "an operator at character 1"},
        {"const", "an operator at character 1"},
        {"Relu|", "an operator at character 6"},
        {"Relu()", "an operator at character 6"},
        {"Relu(Conv", "',' or ')' at character 10"},
        {"Relu(*(Conv))", "',' or ')' at character 7"},
        {"Relu Conv", "the end at character 6"},
        {"Sum(" EIGHT "," EIGHT "," EIGHT "," EIGHT ")", "more than 32 terms"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {0};
        qm_pattern pattern;
        EXPECT_ERROR(qm_pattern_parse(cases[i].text, &pattern, &err), QM_ERR_FORMAT,
                     cases[i].words);
    }
}

static bool decline(qm_graph *graph, const qm_match *match)
{
    (void)graph, (void)match;
    return false;
}

static bool cancel(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    qm_value_replace_uses(match->values[0], match->values[2]);
    return true;
}

static bool make_abs(qm_graph *graph, const qm_match *match)
{
    (void)graph;
    match->nodes[0]->op = "Abs";
    return true;
}

TEST(the_first_rule_that_does_not_decline_wins)
{
    static const qm_rule rules[] = {
        {"Neg", decline}, {"Neg(Neg(*))", cancel}, {"Neg(*)", decline}, {"Neg(Exp)", make_abs}};
    qm_error err = {0};
    qm_module *m = sketch("a = Neg x; b = Neg a; c = Exp b; d = Neg c; out d");
    EXPECT_OK(qm_rewrite(m, rules, QM_COUNT(rules), &err));
    expect_sketch(m, "c = Exp x; d = Abs c; out d");
    qm_module_release(m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_matches_the_last_node),
        cmocka_unit_test(terms_are_numbered_as_they_are_written),
        cmocka_unit_test(a_read_from_a_subgraph_is_a_use),
        cmocka_unit_test(a_bad_pattern_is_refused_with_its_place),
        cmocka_unit_test(the_first_rule_that_does_not_decline_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
