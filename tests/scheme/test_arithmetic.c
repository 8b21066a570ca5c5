#include <float.h>
#include <math.h>

#include "scheme/arithmetic.h"
#include "support/check.h"

static qm_requant prepare(qm_requant_rule rule, float factor, qm_arena *arena)
{
    qm_error err;
    qm_requant requant = {.min = INT16_MIN, .max = INT16_MAX};
    EXPECT_OK(qm_requant_prepare(&requant, &(qm_arithmetic){.requantize = rule},
                                 &(qm_ratio){1, 1, &factor, 1}, 1, arena, &err));
    return requant;
}

TEST(each_rule_rounds_a_quarter_in_its_own_way)
{
    static const struct {
        const char *why;
        int32_t sum, wanted[QM_RULE_COUNT];
    } cases[] = {
        {"rounding twice lifts a quarter", 1, {0, 0, 1, 0}},
        {"a tie above an even code", 2, {0, 1, 1, 0}},
        {"a negative tie: to even, up, away", -2, {0, 0, -1, 0}},
        {"rounding twice lifts 1.25", 5, {1, 1, 2, 1}},
        {"a tie above an odd code", 6, {2, 2, 2, 2}},
        {"a negative tie below an odd code", -6, {-2, -1, -2, -2}},
        {"saturation", INT32_MIN, {INT16_MIN, INT16_MIN, INT16_MIN, INT16_MIN}},
    };
    qm_arena arena = {0};
    for (qm_requant_rule rule = 0; rule < QM_RULE_COUNT; rule++) {
        const qm_requant requant = prepare(rule, 0.25F, &arena);
        for (size_t i = 0; i < QM_COUNT(cases); i++) {
            const int32_t got = qm_requantize(cases[i].sum, &requant, 0);
            EXPECT(got == cases[i].wanted[rule], "%s, %s: got %d", qm_requant_rule_names[rule],
                   cases[i].why, got);
        }
    }
    qm_arena_free(&arena);
}

TEST(every_rule_stays_within_a_step_for_any_factor)
{
    rng random = {1};
    qm_arena arena = {0};
    for (int i = 0; i < 3000; i++) {
        const float factor = exp2f(random_float(&random, -40, 34));
        const qm_requant requant = prepare((qm_requant_rule)(i % QM_RULE_COUNT), factor, &arena);
        const int32_t sum =
            (int32_t)fmin(fmax(random_float(&random, -4e4F, 4e4F) / factor, INT32_MIN), INT32_MAX);
        const double wanted = fmin(fmax((double)sum * factor, INT16_MIN), INT16_MAX);
        const int32_t got = qm_requantize(sum, &requant, 0);
        EXPECT(fabs(got - wanted) <= 0.76, "%d * %g gave %d", sum, factor, got);
    }
    qm_arena_free(&arena);
}

TEST(a_short_multiplier_keeps_its_top_bits)
{
    static const struct {
        float factor;
        int32_t wanted; /* for a sum of 1024 */
    } cases[] = {{0.3F, 308}, {0.25F, 256}, {0.4999F, 510}};
    const qm_arithmetic eight_bits = {.requantize = QM_RULE_SINGLE_ROUNDING, .multiplier_bits = 8};
    qm_arena arena = {0};
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        qm_requant requant = {.min = INT16_MIN, .max = INT16_MAX};
        EXPECT_OK(qm_requant_prepare(&requant, &eight_bits, &(qm_ratio){1, 1, &cases[i].factor, 1},
                                     1, &arena, &err));
        assert_int_equal(qm_requantize(1024, &requant, 0), cases[i].wanted);
    }
    qm_arena_free(&arena);
}

TEST(ties_go_where_the_rounding_says)
{
    static const struct {
        float value;
        int32_t wanted[QM_ROUNDING_COUNT];
    } cases[] = {{2.5F, {2, 3, 3}},           {1.5F, {2, 2, 2}},   {-1.5F, {-2, -2, -1}},
                 {-2.5F, {-2, -3, -2}},       {-0.5F, {0, -1, 0}}, {0.49999997F, {0, 0, 0}},
                 {-0.50000006F, {-1, -1, -1}}};
    for (qm_rounding rounding = 0; rounding < QM_ROUNDING_COUNT; rounding++)
        for (size_t i = 0; i < QM_COUNT(cases); i++)
            EXPECT(qm_round(cases[i].value, rounding) == cases[i].wanted[rounding], "%s of %g",
                   qm_rounding_names[rounding], cases[i].value);
}

TEST(a_map_covers_its_range_and_holds_zero_exactly)
{
    static const float ends[] = {0, FLT_TRUE_MIN, 1e-30F, 0.001F, 1, 6, 1e18F};
    for (int symmetric = 0; symmetric < 2; symmetric++) {
        qm_format format = qm_format_of(symmetric ? QM_INT8 : QM_UINT8);
        format.symmetric = symmetric;
        for (size_t i = 0; i < QM_COUNT(ends) * QM_COUNT(ends); i++) {
            const float low = -ends[i / QM_COUNT(ends)], high = ends[i % QM_COUNT(ends)];
            const qm_affine map = qm_affine_for_range(&format, low, high);
            const float slack = 0.501F * map.scale;
            EXPECT(isnormal(map.scale * map.scale) &&
                       qm_decode(qm_encode(0, map, &format), map) == 0 &&
                       qm_decode(format.min, map) <= low + slack &&
                       qm_decode(format.max, map) >= high - slack,
                   "%g to %g gave the scale %g and the zero point %d", low, high, map.scale,
                   map.zero_point);
        }
    }
}

TEST(encoding_follows_onnx)
{
    static const struct {
        const char *why;
        float value;
        qm_affine map;
        int32_t wanted;
    } cases[] = {
        {"a tie goes to the even step", 2.5F, {1, 0}, 2},
        {"it rounds before it shifts", 2.5F, {1, 1}, 3},
        {"it divides, where a reciprocal would give 16", 1.55F, {0.1F, 0}, 15},
        {"it saturates beyond int32", 3e9F, {1, 0}, 127},
        {"NaN takes the lowest code", NAN, {1, 5}, -128},
    };
    const qm_format format = qm_format_of(QM_INT8);
    for (size_t i = 0; i < QM_COUNT(cases); i++)
        EXPECT(qm_encode(cases[i].value, cases[i].map, &format) == cases[i].wanted, "%s",
               cases[i].why);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rule_rounds_a_quarter_in_its_own_way),
        cmocka_unit_test(every_rule_stays_within_a_step_for_any_factor),
        cmocka_unit_test(a_short_multiplier_keeps_its_top_bits),
        cmocka_unit_test(ties_go_where_the_rounding_says),
        cmocka_unit_test(a_map_covers_its_range_and_holds_zero_exactly),
        cmocka_unit_test(encoding_follows_onnx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
