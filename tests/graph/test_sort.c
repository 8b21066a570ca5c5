#include "graph/sort.h"
#include "support/sketch.h"

TEST(nodes_follow_what_they_read)
{
    static const struct {
        const char *text, *sorted;
    } cases[] = {
        {"out x", "out x"},
        {"b = Neg x; a = Abs x; c = Add a b; out c", "b = Neg x; a = Abs x; c = Add a b; out c"},
        {"c = Add a b; b = Neg a; a = Abs x; out c", "a = Abs x; b = Neg a; c = Add a b; out c"},
        {"c = Add b b; a b = Split x; out c", "a b = Split x; c = Add b b; out c"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {0};
        qm_module *m = sketch(cases[i].text);
        EXPECT_OK(qm_graph_sort(m->graph, &err));
        expect_sketch(m, cases[i].sorted);
        qm_module_release(m);
    }
}

TEST(a_read_from_a_subgraph_counts)
{
    qm_error err = {0};
    qm_module *m = sketch("b = If x; a = Neg x; out b");
    qm_node_add_capture(maker_of(m, "b"), value_named(m, "a"));
    EXPECT_OK(qm_graph_sort(m->graph, &err));
    expect_sketch(m, "a = Neg x; b = If x a; out b");
    qm_module_release(m);
}

TEST(a_cycle_is_named)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"a = Neg a; out a", "node 'a' (Neg): it is on a cycle through 'a'"},
        {"d = Exp a; a = Add x b; b = Neg a; out d",
         "node 'b' (Neg): it is on a cycle through 'a'"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {0};
        qm_module *m = sketch(cases[i].text);
        EXPECT_ERROR(qm_graph_sort(m->graph, &err), QM_ERR_FORMAT, cases[i].words);
        qm_module_release(m);
    }
}

TEST(a_long_chain_in_reverse_does_not_use_up_the_stack)
{
    enum { LENGTH = 200 * 1000 };
    qm_error err = {0};
    qm_module *m = sketch("out x");
    qm_graph *graph = m->graph;
    qm_value *value = value_named(m, "x");
    for (size_t i = 0; i < LENGTH; i++) {
        qm_value *next = qm_graph_add_value(graph, "t", "");
        qm_graph_add_node(graph, graph->first, "Neg", QM_INPUTS(value), next);
        value = next;
    }
    EXPECT_OK(qm_graph_sort(graph, &err));
    size_t count = 0;
    QM_EACH_NODE (node, graph)
        assert_int_equal(node->id, count++);
    assert_int_equal(count, LENGTH);
    qm_module_release(m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_follow_what_they_read),
        cmocka_unit_test(a_read_from_a_subgraph_counts),
        cmocka_unit_test(a_cycle_is_named),
        cmocka_unit_test(a_long_chain_in_reverse_does_not_use_up_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
