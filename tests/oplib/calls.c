#include "oplib/calls.h"

#include <string.h>

#include "base/dtype.h"
#include "base/memory.h"

#define REALS TENSOR(QM_FLOAT32, 2, 2, 8)
#define CODES TENSOR(QM_INT8, 2, 2, 8)
#define RANGE INT(-128), INT(127)
#define SCALARS FLOAT(0.5), INT(3), RANGE
#define VECTORS(length) TENSOR(QM_FLOAT64, 1, length), TENSOR(QM_INT64, 1, length)
#define TABLE(bytes)                                                                               \
    TENSOR(QM_UINT8, 2, 3, bytes), TENSOR(QM_FLOAT32, 2, 3, 2), TENSOR(QM_FLOAT32, 2, 3, 2),       \
        RANGE, TENSOR(QM_INT64, 1, 2)

static const struct {
    const char *name;
    size_t count, outputs;
    argument arguments[MOST];
} good_calls[] = {
    {"add.out", 15, 1, {CODES, SCALARS, CODES, SCALARS, SCALARS, CODES}},
    {"choose_qparams.Tensor_out", 7, 2, {REALS, RANGE, FLOAT(0), DTYPE(QM_INT8), VECTORS(1)}},
    {"choose_qparams_per_token_asymmetric.out",
     4,
     2,
     {REALS, DTYPE(QM_INT8), TENSOR(QM_FLOAT64, 2, 2, 1), TENSOR(QM_INT64, 2, 2, 1)}},
    {"quantize_per_tensor.out", 7, 1, {REALS, SCALARS, DTYPE(QM_INT8), CODES}},
    {"quantize_per_tensor.Tensor_out", 7, 1, {REALS, VECTORS(1), RANGE, DTYPE(QM_INT8), CODES}},
    {"quantize_per_channel.out", 8, 1, {REALS, VECTORS(8), INT(1), RANGE, DTYPE(QM_INT8), CODES}},
    {"quantize_per_token.out", 7, 1, {REALS, VECTORS(2), RANGE, DTYPE(QM_INT8), CODES}},
    {"dequantize_per_tensor.out", 8, 1, {CODES, SCALARS, DTYPE(QM_INT8), NONE, REALS}},
    {"dequantize_per_tensor.Tensor_out",
     8,
     1,
     {CODES, VECTORS(1), RANGE, DTYPE(QM_INT8), NONE, REALS}},
    {"dequantize_per_channel.out",
     9,
     1,
     {CODES, VECTORS(8), INT(-1), RANGE, DTYPE(QM_INT8), NONE, REALS}},
    {"dequantize_per_token.out",
     8,
     1,
     {CODES, VECTORS(2), RANGE, DTYPE(QM_INT8), DTYPE(QM_FLOAT32), REALS}},
    {"mixed_mm.out",
     5,
     1,
     {REALS, TENSOR(QM_INT8, 2, 8, 8), TENSOR(QM_FLOAT32, 1, 8), NONE, REALS}},
    {"mixed_linear.out",
     6,
     1,
     {REALS, TENSOR(QM_INT8, 2, 8, 8), TENSOR(QM_FLOAT32, 2, 8, 4), NONE, NONE, REALS}},
    {"embedding_byte.out", 7, 1, {TABLE(8), REALS}},
    {"embedding_byte.dtype_out", 8, 1, {TABLE(8), DTYPE(QM_FLOAT32), REALS}},
    {"embedding_4bit.out", 7, 1, {TABLE(4), REALS}},
    {"embedding_4bit.dtype_out", 8, 1, {TABLE(4), DTYPE(QM_FLOAT32), REALS}},
    {"embedding_2bit.out", 7, 1, {TABLE(2), REALS}},
    {"embedding_2bit.dtype_out", 8, 1, {TABLE(2), NONE, REALS}},
};

void set_argument(call *c, size_t at, const argument *a)
{
    c->values[at] = a->value;
    if (a->value.kind != QM_OPS_TENSOR)
        return;
    c->values[at].as.tensor = &c->tensors[at];
    c->tensors[at] = a->tensor;
    c->tensors[at].data = c->data[at];
    memset(c->data[at], UNTOUCHED, ROOM);
    for (size_t i = 0; at < c->count - c->outputs && i < ROOM / qm_dtype_size(a->tensor.dtype); i++)
        qm_store_int(a->tensor.dtype, c->data[at], i, 1);
}

const char *good_call_name(size_t row)
{
    return row < QM_COUNT(good_calls) ? good_calls[row].name : NULL;
}

call *good_call(const char *name)
{
    static call c;
    size_t row = 0;
    while (strcmp(good_calls[row].name, name) != 0)
        row++;
    char full_name[100] = "quantized_decomposed::";
    c = (call){.schema = qm_ops_find(strncat(full_name, name, 70)),
               .count = good_calls[row].count,
               .outputs = good_calls[row].outputs};
    for (size_t at = 0; at < c.count; at++)
        set_argument(&c, at, &good_calls[row].arguments[at]);
    return &c;
}
