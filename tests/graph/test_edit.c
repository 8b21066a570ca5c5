#include "graph/attr.h"
#include "support/sketch.h"

TEST(replacing_uses_leaves_a_graph_output_alone)
{
    qm_module *m = sketch("a = Relu x; b = Add a a; c = Mul b a; out a c");
    qm_value_replace_uses(value_named(m, "a"), value_named(m, "x"));
    expect_sketch(m, "a = Relu x; b = Add x x; c = Mul b x; out a c");
    assert_int_equal(qm_value_use_count(value_named(m, "a")), 1);
    assert_null(qm_value_sole_reader(value_named(m, "a")));
    qm_module_release(m);
}

TEST(a_node_takes_an_output_over)
{
    qm_module *m = sketch("a = Conv x; b = Relu a; out b");
    qm_node *relu = maker_of(m, "b");
    qm_node_set_output(maker_of(m, "a"), 0, value_named(m, "b"));
    expect_sketch(m, "b = Conv x; - = Relu a; out b");
    assert_null(value_named(m, "a")->producer);
    qm_node_remove(relu);
    expect_sketch(m, "b = Conv x; out b");
    qm_module_release(m);
}

TEST(uses_survive_when_the_operands_grow_and_shrink)
{
    qm_module *m = sketch("a = Clip x; b = Add a x; out b");
    qm_node *clip = maker_of(m, "a");
    qm_value *x = value_named(m, "x");
    qm_node_set_input(clip, 9, x);
    expect_sketch(m, "a = Clip x - - - - - - - - x; b = Add a x; out b");
    qm_node_set_inputs(clip, QM_INPUTS(NULL, x, NULL));
    expect_sketch(m, "a = Clip - x; b = Add a x; out b");
    qm_module_release(m);
}

TEST(nodes_are_added_and_moved_at_both_ends)
{
    qm_module *m = sketch("a = Neg x; b = Abs x; out a b");
    qm_graph *graph = m->graph;
    qm_node *added = qm_graph_add_node(graph, graph->first, "Exp", QM_INPUTS(value_named(m, "x")),
                                       qm_graph_add_value(graph, "c", ""));
    expect_sketch(m, "c = Exp x; a = Neg x; b = Abs x; out a b");
    qm_node_move(added, NULL);
    qm_node_move(maker_of(m, "b"), graph->first);
    expect_sketch(m, "b = Abs x; a = Neg x; c = Exp x; out a b");
    qm_module_release(m);
}

TEST(a_new_name_is_never_one_that_is_taken)
{
    qm_module *m = sketch("x_scale = Neg x; x_scale_1 = Neg x_scale; out x_scale_1");
    const qm_value *first = qm_graph_add_value(m->graph, "x", "_scale");
    qm_value_rename(value_named(m, "x"), "_scale");
    assert_string_equal(first->name, "x_scale_2");
    expect_sketch(m, "x_scale = Neg x_scale_3; x_scale_1 = Neg x_scale; out x_scale_1");
    qm_module_release(m);
}

TEST(a_shared_constant_is_copied_before_it_changes)
{
    qm_module *m = sketch("a = Mul x 2; b = Mul a 2; out b");
    *(float *)qm_node_edit_constant(maker_of(m, "a"), 1) = 5;
    const float *original = value_named(m, "2")->tensor.data;
    assert_true(*original == 2);
    assert_ptr_equal(qm_node_edit_constant(maker_of(m, "b"), 1), original);
    expect_sketch(m, "a = Mul x 2_folded; b = Mul a 2; out b");
    qm_module_release(m);
}

TEST(sweeping_keeps_inputs_captures_and_nodes_with_one_live_output)
{
    qm_module *m =
        sketch("a = Neg y; b = Add a 3; c = Abs x; d e = Split x; f = If e; g = Exp f; out f");
    qm_node_add_capture(maker_of(m, "f"), value_named(m, "c"));
    qm_graph_sweep(m->graph);
    expect_sketch(m, "c = Abs x; d e = Split x; f = If e c; out f");
    size_t values = 0;
    for (const qm_value *value = m->graph->values; value; value = value->next)
        values++;
    assert_int_equal(values, 6); /* with y */
    qm_module_release(m);
}

TEST(a_clone_changes_alone_and_outlives_its_origin)
{
    static const char text[] = "a = Mul x 2; b = Elu a; out b";
    qm_error err = {0};
    qm_module *m = sketch(text), *clone;
    qm_attr_set_float(maker_of(m, "b"), "alpha", 3);
    EXPECT_OK(qm_module_clone(m, &clone, &err));
    *(float *)qm_node_edit_constant(maker_of(clone, "a"), 1) = 5;
    qm_attr_set_float(maker_of(clone, "b"), "alpha", 4);

    expect_sketch(m, text);
    assert_true(qm_tensor_double(&value_named(m, "2")->tensor, 0) == 2);
    assert_true(qm_attr_float(maker_of(m, "b"), "alpha", 0) == 3);
    qm_module_release(m);
    expect_sketch(clone, "a = Mul x 2_folded; b = Elu a; out b");
    qm_module_release(clone);
}

TEST(edits_without_memory_need_one_check_at_their_end)
{
    qm_error err = {0};
    qm_module *m = sketch("a = Neg x; out a");
    assert_null(qm_module_alloc(m, SIZE_MAX, 2));
    qm_value *value = qm_graph_add_scalar(m->graph, "one", "", QM_FLOAT32, 1);
    qm_attr_set_int(qm_graph_add_node(m->graph, NULL, "Cast", QM_INPUTS(value), value), "to", 1);
    qm_value_replace_uses(value_named(m, "x"), value);
    EXPECT_ERROR(qm_module_status(m, &err), QM_ERR_NOMEM, "out of memory");
    expect_sketch(m, "a = Neg x; out a");
    qm_module_release(m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replacing_uses_leaves_a_graph_output_alone),
        cmocka_unit_test(a_node_takes_an_output_over),
        cmocka_unit_test(uses_survive_when_the_operands_grow_and_shrink),
        cmocka_unit_test(nodes_are_added_and_moved_at_both_ends),
        cmocka_unit_test(a_new_name_is_never_one_that_is_taken),
        cmocka_unit_test(a_shared_constant_is_copied_before_it_changes),
        cmocka_unit_test(sweeping_keeps_inputs_captures_and_nodes_with_one_live_output),
        cmocka_unit_test(a_clone_changes_alone_and_outlives_its_origin),
        cmocka_unit_test(edits_without_memory_need_one_check_at_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
