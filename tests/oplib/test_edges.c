/* The typed functions, on values whose results can be worked out by hand. */
#include <math.h>

#include <qmill/ops.h>

#include "support/check.h"

/* Long enough for whole vectors and a rest. */
enum { LENGTH = 45 };

#define VECTOR(type, array) (&(qm_tensor){type, {1, {QM_COUNT(array)}}, array})
#define MATRIX(type, rows, columns, data) (&(qm_tensor){type, {2, {rows, columns}}, data})

TEST(quantize_rounds_then_shifts_then_clamps)
{
    static const struct {
        const char *why;
        float x;
        double scale;
        int32_t zero_point, wanted;
    } cases[] = {
        {"a tie goes down to even", 2.5F, 1, 0, 2},
        {"a tie goes up to even", -3.5F, 1, 0, -4},
        {"it rounds before it shifts", 2.5F, 1, 1, 3},
        {"it multiplies; division gives 15", 1.55F, 0.1, 0, 16},
        {"NaN counts as zero", NAN, 1, -5, -5},
        {"infinity saturates", INFINITY, 1, INT32_MIN, INT32_MAX},
        {"so does its opposite", -INFINITY, 1, INT32_MAX, INT32_MIN},
        {"the sum is exact beyond 24 bits", 0x1p24F, 1, 1, (1 << 24) + 1},
        {"a zero point brings back 2^31", 0x1p31F, 1, -7, INT32_MAX - 6},
        {"the smallest scale", 0x1p-127F, 0x1.00001p-128, 0, 2},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        float x[LENGTH];
        int32_t q[LENGTH];
        for (size_t n = 0; n < LENGTH; n++)
            x[n] = cases[i].x;
        qm_error err;
        EXPECT_OK(qm_ops_quantize_per_tensor(VECTOR(QM_FLOAT32, x), cases[i].scale,
                                             cases[i].zero_point, INT32_MIN, INT32_MAX,
                                             VECTOR(QM_INT32, q), &err));
        for (size_t n = 0; n < LENGTH; n++)
            EXPECT(q[n] == cases[i].wanted, "%s: got %d", cases[i].why, q[n]);
    }
}

TEST(dequantize_subtracts_without_overflow)
{
    int32_t q[LENGTH] = {INT32_MIN, INT32_MAX};
    float y[LENGTH];
    qm_error err;
    EXPECT_OK(qm_ops_dequantize_per_tensor(VECTOR(QM_INT32, q), 0.5, INT32_MAX,
                                           VECTOR(QM_FLOAT32, y), &err));
    EXPECT(y[0] == -0x1p31F && y[1] == 0 && y[2] == -0x1p30F, "%g %g %g", y[0], y[1], y[2]);
}

TEST(parameters_may_be_of_32_bits_or_absent)
{
    float x[] = {1, 2, 3, 4}, scales[] = {0.5F, 0.25F};
    int32_t zero_points[] = {10, -10};
    int8_t q[4];
    const qm_tensor *in = MATRIX(QM_FLOAT32, 2, 2, x), *out = MATRIX(QM_INT8, 2, 2, q);
    qm_error err;
    EXPECT_OK(qm_ops_quantize_per_channel(in, VECTOR(QM_FLOAT32, scales),
                                          VECTOR(QM_INT32, zero_points), -1, -128, 127, out, &err));
    assert_memory_equal(q, ((int8_t[]){12, -2, 16, 6}), sizeof q);
    EXPECT_OK(qm_ops_quantize_per_token(in, VECTOR(QM_FLOAT32, scales), NULL, 0, 15, out, &err));
    assert_memory_equal(q, ((int8_t[]){2, 4, 12, 15}), sizeof q);
    EXPECT_ERROR(qm_ops_quantize_per_token(in, NULL, NULL, 0, 15, out, &err), QM_ERR_ARGUMENT,
                 "scales: is missing");
    EXPECT_ERROR(qm_ops_quantize_per_tensor(in, 1, 0, 1, 0, out, &err), QM_ERR_ARGUMENT,
                 "not in order");
}

TEST(chosen_parameters_cover_zero)
{
    static const struct {
        const char *why;
        float x[2];
        double scale;
        int64_t zero_point;
    } cases[] = {
        {"nothing but zeros", {0, 0}, 0.1, 127},
        {"nothing but NaN", {NAN, NAN}, 0.1, 127},
        {"the smallest scale", {0, 0.001F}, 6.1e-5F, -128},
        {"a tie", {-1, 1}, 2.0 / 255, 0},
        {"a constant", {-255, -255}, 1, 127},
        {"NaN is ignored", {NAN, 510}, 2, -128},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        float x[] = {cases[i].x[0], cases[i].x[1]};
        double scale[1];
        int64_t zero_point[1];
        qm_error err;
        EXPECT_OK(qm_ops_choose_qparams(VECTOR(QM_FLOAT32, x), -128, 127, VECTOR(QM_FLOAT64, scale),
                                        VECTOR(QM_INT64, zero_point), &err));
        EXPECT(*scale == cases[i].scale && *zero_point == cases[i].zero_point, "%s: got %g and %d",
               cases[i].why, *scale, (int)*zero_point);
    }
}

TEST(add_works_in_place)
{
    int8_t a[LENGTH];
    for (int n = 0; n < LENGTH; n++)
        a[n] = (int8_t)(n - 20);
    const qm_tensor *all = VECTOR(QM_INT8, a);
    qm_error err;
    EXPECT_OK(qm_ops_add(all, 1, 0, all, 2, 0, 1, 1, -128, 127, all, &err));
    for (int n = 0; n < LENGTH; n++)
        assert_int_equal(a[n], 3 * (n - 20) + 1);
}

TEST(packed_rows_have_their_own_orders)
{
    uint8_t bytes[] = {89, 239};
    float scale[] = {1}, y[4];
    int32_t index[] = {0};
    const qm_tensor *out = MATRIX(QM_FLOAT32, 1, 4, y);
    qm_error err;
    EXPECT_OK(qm_ops_embedding_4bit(MATRIX(QM_UINT8, 1, 2, bytes), VECTOR(QM_FLOAT32, scale), NULL,
                                    VECTOR(QM_INT32, index), out, &err));
    assert_memory_equal(y, ((float[]){-3, 1, 6, 7}), sizeof y);
    EXPECT_OK(qm_ops_embedding_2bit(MATRIX(QM_UINT8, 1, 1, bytes), VECTOR(QM_FLOAT32, scale), NULL,
                                    VECTOR(QM_INT32, index), out, &err));
    assert_memory_equal(y, ((float[]){-1, 0, -1, -1}), sizeof y);
}

TEST(empty_tensors_need_no_data_and_no_time)
{
    const int64_t many = PTRDIFF_MAX / 8;
    const qm_tensor *reals = MATRIX(QM_FLOAT32, many, 0, NULL),
                    *codes = MATRIX(QM_INT8, many, 0, NULL);
    const qm_tensor *no_scales = &(qm_tensor){QM_FLOAT32, {1, {0}}, NULL};
    qm_error err;
    EXPECT_OK(qm_ops_quantize_per_channel(reals, no_scales, NULL, 1, 0, 1, codes, &err));
    EXPECT_OK(qm_ops_dequantize_per_tensor(codes, 1, 0, reals, &err));
    EXPECT_OK(qm_ops_add(codes, 1, 0, codes, 1, 0, 1, 0, 0, 1, codes, &err));
    EXPECT_OK(qm_ops_mixed_linear(reals, MATRIX(QM_INT8, 0, 0, NULL), no_scales, reals, &err));

    float y[] = {7, 7};
    EXPECT_OK(qm_ops_mixed_mm(MATRIX(QM_FLOAT32, 1, 0, NULL), MATRIX(QM_INT8, 0, 2, NULL),
                              no_scales, MATRIX(QM_FLOAT32, 1, 2, y), &err));
    EXPECT(y[0] == 0 && y[1] == 0, "a sum of no terms is %g", y[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantize_rounds_then_shifts_then_clamps),
        cmocka_unit_test(dequantize_subtracts_without_overflow),
        cmocka_unit_test(parameters_may_be_of_32_bits_or_absent),
        cmocka_unit_test(chosen_parameters_cover_zero),
        cmocka_unit_test(add_works_in_place),
        cmocka_unit_test(packed_rows_have_their_own_orders),
        cmocka_unit_test(empty_tensors_need_no_data_and_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
