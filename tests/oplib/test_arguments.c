/* Each test starts from a good call through the registry, and spoils one thing at a time. */
#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "oplib/calls.h"
#include "support/check.h"

static void expect_refusal(const call *c, const char *words)
{
    qm_error err = {""};
    EXPECT_ERROR(qm_ops_call(c->schema, c->values, c->count, &err), QM_ERR_ARGUMENT, words);
    EXPECT(qm_ops_call(c->schema, c->values, c->count, NULL) == QM_ERR_ARGUMENT, "%s", words);
    for (size_t at = c->count - c->outputs; at < c->count; at++)
        for (size_t i = 0; i < ROOM; i++)
            EXPECT(c->data[at][i] == UNTOUCHED, "wrote an output, though %s", err.message);
}

TEST(every_operator_has_a_good_call)
{
    qm_error err;
    size_t row = 0;
    for (; good_call_name(row); row++) {
        const call *c = good_call(good_call_name(row));
        EXPECT_OK(qm_ops_call(c->schema, c->values, c->count, &err));
        EXPECT(qm_ops_find(qm_ops_name(row)) == c->schema, "%s", good_call_name(row));
    }
    assert_null(qm_ops_name(row));
    assert_null(qm_ops_name(SIZE_MAX));
}

TEST(only_whole_names_are_found)
{
    const char *const names[] = {NULL, "", "add.out", "quantized_decomposed::add",
                                 "quantized_decomposed::add.out2"};
    for (size_t i = 0; i < QM_COUNT(names); i++)
        assert_null(qm_ops_find(names[i]));
    qm_error err;
    EXPECT_ERROR(qm_ops_call(NULL, NULL, 0, &err), QM_ERR_ARGUMENT, "schema: is missing");
}

static void spoil_tensor(const char *name, size_t at)
{
    static const qm_shape shapes[] = {{-1, {0}},
                                      {QM_MAX_RANK + 1, {0}},
                                      {2, {2, -8}},
                                      {2, {INT64_MAX, 2}},
                                      {3, {0, 1LL << 32, 1LL << 32}}};
    call *c;
    for (size_t i = 0; i < QM_COUNT(shapes); i++) {
        (c = good_call(name))->tensors[at].shape = shapes[i];
        expect_refusal(c, "a rank or a dimension");
    }
    static const int types[] = {QM_UNDEFINED, QM_BOOL, QM_UINT32, QM_INT4, 33, -1};
    for (size_t i = 0; i < QM_COUNT(types); i++) {
        (c = good_call(name))->tensors[at].dtype = (qm_dtype)types[i];
        expect_refusal(c, "type");
    }
    (c = good_call(name))->tensors[at].data = NULL;
    expect_refusal(c, "has no data");
    (c = good_call(name))->values[at].as.tensor = NULL;
    expect_refusal(c, "must be a tensor");
    c = good_call(name);
    c->tensors[at].data = c->data[at] + 1;
    if (qm_dtype_size(c->tensors[at].dtype) > 1)
        expect_refusal(c, "not aligned");
    c->tensors[at].data = c->data[c->count - 1] + (strcmp(name, "add.out") == 0);
    if (at < c->count - 1)
        expect_refusal(c, "overlaps an output");
}

/* Any dimension that grows must disagree with another, or a kernel would run past an array. */
static void grow_each_axis(const char *name, size_t at)
{
    const bool any_shape = at == 0 && strncmp(name, "choose", strlen("choose")) == 0;
    for (int axis = 0; !any_shape && axis < good_call(name)->tensors[at].shape.rank; axis++) {
        call *c = good_call(name);
        c->tensors[at].shape.dims[axis]++;
        expect_refusal(c, "must have");
    }
}

TEST(every_argument_is_checked)
{
    for (size_t row = 0; good_call_name(row); row++) {
        const char *name = good_call_name(row);
        call *c = good_call(name);
        qm_error err;
        EXPECT_ERROR(qm_ops_call(c->schema, c->values, c->count - 1, &err), QM_ERR_ARGUMENT,
                     "as many");
        EXPECT_ERROR(qm_ops_call(c->schema, NULL, c->count, &err), QM_ERR_ARGUMENT, "as many");
        for (size_t at = 0; at < c->count; at++) {
            const qm_ops_kind kind = good_call(name)->values[at].kind;
            (c = good_call(name))->values[at].kind = kind == QM_OPS_INT ? QM_OPS_FLOAT : QM_OPS_INT;
            expect_refusal(c, "must be");
            if (kind == QM_OPS_TENSOR) {
                spoil_tensor(name, at);
                grow_each_axis(name, at);
            }
        }
    }
}

static const struct {
    const char *name;
    size_t at;
    argument bad;
    const char *words;
} bad_arguments[] = {
    {"quantize_per_tensor.out", 1, FLOAT(0), "quantize_per_tensor: scale: must be finite"},
    {"quantize_per_tensor.out", 1, FLOAT(NAN), "scale: must be finite"},
    {"quantize_per_tensor.out", 1, FLOAT(1e39), "scale: must be finite"},
    {"quantize_per_tensor.out", 1, FLOAT(0x1p-128), "as must its reciprocal"},
    {"quantize_per_tensor.out", 2, INT(1 << 23), "zero_point: is too far"},
    {"quantize_per_tensor.out", 3, INT(-129), "do not fit the type"},
    {"quantize_per_tensor.out", 4, INT(128), "do not fit the type"},
    {"quantize_per_tensor.out", 4, INT(-129), "arguments[4]: is a maximum below its minimum"},
    {"quantize_per_tensor.out", 5, DTYPE(QM_UINT8), "must be the type of out"},
    {"quantize_per_tensor.out", 6, TENSOR(QM_INT8, 1, 16), "must have the shape of input"},
    {"quantize_per_channel.out", 3, INT(2), "axis"},
    {"quantize_per_channel.out", 3, INT(-3), "axis"},
    {"quantize_per_channel.out", 3, INT(1LL << 32), "axis"},
    {"quantize_per_channel.out", 3, INT(0), "an element for each channel"},
    {"dequantize_per_tensor.out", 2, INT(INT64_MIN), "zero_point: is too far"},
    {"dequantize_per_tensor.out", 5, DTYPE(QM_UINT8), "must be the type of input"},
    {"dequantize_per_tensor.out", 6, DTYPE(QM_FLOAT16), "must be the type of out"},
    {"choose_qparams.Tensor_out", 0, TENSOR(QM_FLOAT64, 1, 4), "input: has a type"},
    {"choose_qparams.Tensor_out", 2, INT(-128), "must differ"},
    {"choose_qparams.Tensor_out", 2, INT(1LL << 31), "do not fit"},
    {"choose_qparams_per_token_asymmetric.out", 0, TENSOR(QM_FLOAT32, 0, 0), "must have an axis"},
    {"choose_qparams_per_token_asymmetric.out", 0, TENSOR(QM_FLOAT32, 2, 3, 8), "scale_out: must"},
    {"add.out", 5, TENSOR(QM_UINT8, 2, 2, 8), "b: must have the type and the shape of out"},
    {"add.out", 5, TENSOR(QM_INT8, 1, 8), "b: must have the type and the shape of out"},
    {"add.out", 7, INT(INT64_MAX), "b_zero_point"},
    {"add.out", 10, FLOAT(INFINITY), "out_scale"},
    {"add.out", 13, INT(255), "do not fit the type"},
    {"mixed_mm.out", 2, TENSOR(QM_FLOAT32, 2, 8, 2), "must have one axis"},
    {"mixed_mm.out", 3, TENSOR(QM_FLOAT32, 1, 8), "does not support"},
    {"mixed_linear.out", 0, TENSOR(QM_FLOAT32, 3, 1, 2, 8), "input: must have two axes"},
    {"mixed_linear.out", 1, TENSOR(QM_UINT8, 2, 8, 8), "weight: has a type"},
    {"mixed_linear.out", 2, TENSOR(QM_FLOAT32, 2, 8, 0), "must have a group"},
    {"mixed_linear.out", 2, TENSOR(QM_FLOAT32, 2, 8, 9), "no group without a column"},
    {"embedding_4bit.out", 0, TENSOR(QM_INT8, 2, 3, 4), "weight: has a type"},
    {"embedding_byte.out", 0, TENSOR(QM_INT8, 1, 24), "must have two axes"},
    {"embedding_byte.out", 1, TENSOR(QM_FLOAT32, 2, 3, 3), "divides the length of a row"},
    {"embedding_byte.out", 2, TENSOR(QM_FLOAT32, 1, 3), "the shape of weight_scales"},
};

TEST(bad_arguments_are_named)
{
    for (size_t i = 0; i < QM_COUNT(bad_arguments); i++) {
        call *c = good_call(bad_arguments[i].name);
        set_argument(c, bad_arguments[i].at, &bad_arguments[i].bad);
        expect_refusal(c, bad_arguments[i].words);
    }
}

TEST(bad_elements_are_named)
{
    static const struct {
        const char *name;
        size_t at, element;
        double bad;
        const char *words;
    } cases[] = {
        {"embedding_byte.out", 5, 1, 3, "embedding_byte: indices[1]: is outside the table"},
        {"embedding_4bit.out", 5, 1, -1, "indices[1]: is outside"},
        {"embedding_2bit.out", 5, 0, 0x1p32, "indices[0]: is outside"},
        {"quantize_per_channel.out", 1, 7, 0, "scales[7]: must be finite"},
        {"dequantize_per_token.out", 2, 1, 0x1p32, "zero_points[1]: is too far"},
        {"choose_qparams.Tensor_out", 0, 15, -INFINITY, "input: holds an infinity"},
        {"choose_qparams_per_token_asymmetric.out", 0, 7, INFINITY, "input[0]: holds an infinity"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        call *c = good_call(cases[i].name);
        const qm_tensor *tensor = &c->tensors[cases[i].at];
        qm_store_double(tensor->dtype, tensor->data, cases[i].element, cases[i].bad);
        expect_refusal(c, cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_has_a_good_call),
        cmocka_unit_test(only_whole_names_are_found),
        cmocka_unit_test(every_argument_is_checked),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(bad_elements_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
