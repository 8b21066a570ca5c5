/* The form of the result. That it keeps the values is tested in tests/interop. */
#include "passes/passes.h"
#include "support/sketch.h"

TEST(idle_nodes_go_and_outputs_keep_their_names)
{
    static const struct {
        const char *text, *simplified;
    } cases[] = {
        {"a = Identity x; b = Dropout a; c = Exp b; out c", "c = Exp x; out c"},
        {"a = Exp x; b = Identity a; c = Neg a; out b c", "b = Exp x; c = Neg b; out b c"},
        {"a = Exp x; b = Dropout a; out a b", "a = Exp x; b = Identity a; out a b"},
        {"a = Dropout x; out a", "a = Identity x; out a"},
        {"a m = Dropout x; out a m", "a m = Dropout x; out a m"},
        {"a = Sum x y; b = Sum a x y; out b", "a = Add x y; b = Sum a x y; out b"},
        {"a = Neg 2; b = Exp a; c = Pow x b; out c", "c = Pow x b; out c"},
        {"a = Neg 2; out a", "a = Neg 2; out a"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {0};
        qm_module *m = sketch(cases[i].text);
        EXPECT_OK(qm_simplify(m, &err));
        expect_sketch(m, cases[i].simplified);
        qm_module_release(m);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_nodes_go_and_outputs_keep_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
