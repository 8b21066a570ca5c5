#include "oplib/schemas.h"

#include "kernels/selection.h"

/* The arguments of the call at hand, by their places. */
#define TENSOR(place) (arguments[place].as.tensor)
#define OPTIONAL(place) (arguments[place].kind == QM_OPS_NONE ? NULL : TENSOR(place))
#define INT(place) (arguments[place].as.integer)
#define FLOAT(place) (arguments[place].as.real)
#define LAST TENSOR(count - 1)

static inline qm_status add(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_add(TENSOR(0), FLOAT(1), INT(2), TENSOR(5), FLOAT(6), INT(7), FLOAT(10), INT(11),
                      INT(12), INT(13), LAST, err);
}

static inline qm_status choose_qparams(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_choose_qparams(TENSOR(0), INT(1), INT(2), TENSOR(5), LAST, err);
}

static inline qm_status choose_qparams_per_token_asymmetric(const qm_ops_value *arguments,
                                                            size_t count, qm_error *err)
{
    return qm_ops_choose_qparams_per_token_asymmetric(TENSOR(0), TENSOR(2), LAST, err);
}

static inline qm_status quantize_per_tensor(const qm_ops_value *arguments, size_t count,
                                            qm_error *err)
{
    return qm_ops_quantize_per_tensor(TENSOR(0), FLOAT(1), INT(2), INT(3), INT(4), LAST, err);
}

static inline qm_status quantize_per_tensor_indirect(const qm_ops_value *arguments, size_t count,
                                                     qm_error *err)
{
    return qm_ops_quantize_per_tensor_indirect(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), INT(4),
                                               LAST, err);
}

static inline qm_status quantize_per_channel(const qm_ops_value *arguments, size_t count,
                                             qm_error *err)
{
    return qm_ops_quantize_per_channel(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), INT(4), INT(5),
                                       LAST, err);
}

static inline qm_status quantize_per_token(const qm_ops_value *arguments, size_t count,
                                           qm_error *err)
{
    return qm_ops_quantize_per_token(TENSOR(0), TENSOR(1), TENSOR(2), INT(3), INT(4), LAST, err);
}

static inline qm_status dequantize_per_tensor(const qm_ops_value *arguments, size_t count,
                                              qm_error *err)
{
    return qm_ops_dequantize_per_tensor(TENSOR(0), FLOAT(1), INT(2), LAST, err);
}

static inline qm_status dequantize_per_tensor_indirect(const qm_ops_value *arguments, size_t count,
                                                       qm_error *err)
{
    return qm_ops_dequantize_per_tensor_indirect(TENSOR(0), TENSOR(1), TENSOR(2), LAST, err);
}

static inline qm_status dequantize_per_channel(const qm_ops_value *arguments, size_t count,
                                               qm_error *err)
{
    return qm_ops_dequantize_per_channel(TENSOR(0), TENSOR(1), OPTIONAL(2), INT(3), LAST, err);
}

static inline qm_status dequantize_per_token(const qm_ops_value *arguments, size_t count,
                                             qm_error *err)
{
    return qm_ops_dequantize_per_token(TENSOR(0), TENSOR(1), TENSOR(2), LAST, err);
}

static inline qm_status mixed_mm(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_mixed_mm(TENSOR(0), TENSOR(1), TENSOR(2), LAST, err);
}

static inline qm_status mixed_linear(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_mixed_linear(TENSOR(0), TENSOR(1), TENSOR(2), LAST, err);
}

static inline qm_status embedding_byte(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_embedding_byte(TENSOR(0), TENSOR(1), OPTIONAL(2), TENSOR(5), LAST, err);
}

static inline qm_status embedding_4bit(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_embedding_4bit(TENSOR(0), TENSOR(1), OPTIONAL(2), TENSOR(5), LAST, err);
}

static inline qm_status embedding_2bit(const qm_ops_value *arguments, size_t count, qm_error *err)
{
    return qm_ops_embedding_2bit(TENSOR(0), TENSOR(1), OPTIONAL(2), TENSOR(5), LAST, err);
}

/* A row, which ends in qm_ops_RUN(). cmake/Selection.cmake reads the lines that start with it. */
#define SCHEMA(op, overload, signature, run)                                                       \
    QM_IF_SELECTED(op##_##overload, {"quantized_decomposed::" #op "." #overload, signature, run}, )

/* clang-format off */
const qm_ops_schema qm_ops_schemas[] = {
    SCHEMA(add, out, "TFII>TFII>FII>T", add)
    SCHEMA(choose_qparams, Tensor_out, "TI>FDTT", choose_qparams)
    SCHEMA(choose_qparams_per_token_asymmetric, out, "TDTT", choose_qparams_per_token_asymmetric)
    SCHEMA(quantize_per_tensor, out, "TFII>OT", quantize_per_tensor)
    SCHEMA(quantize_per_tensor, Tensor_out, "TTTI>OT", quantize_per_tensor_indirect)
    SCHEMA(quantize_per_channel, out, "TTTII>OT", quantize_per_channel)
    SCHEMA(quantize_per_token, out, "TTTI>OT", quantize_per_token)
    SCHEMA(dequantize_per_tensor, out, "TFII>SoT", dequantize_per_tensor)
    SCHEMA(dequantize_per_tensor, Tensor_out, "TTTI>SoT", dequantize_per_tensor_indirect)
    SCHEMA(dequantize_per_channel, out, "TTtII>SoT", dequantize_per_channel)
    SCHEMA(dequantize_per_token, out, "TTTI>SOT", dequantize_per_token)
    SCHEMA(mixed_mm, out, "TTT-T", mixed_mm)
    SCHEMA(mixed_linear, out, "TTT-oT", mixed_linear)
    SCHEMA(embedding_byte, out, "TTtI>TT", embedding_byte)
    SCHEMA(embedding_byte, dtype_out, "TTtI>ToT", embedding_byte)
    SCHEMA(embedding_4bit, out, "TTtI>TT", embedding_4bit)
    SCHEMA(embedding_4bit, dtype_out, "TTtI>ToT", embedding_4bit)
    SCHEMA(embedding_2bit, out, "TTtI>TT", embedding_2bit)
    SCHEMA(embedding_2bit, dtype_out, "TTtI>ToT", embedding_2bit)
    {0},
};
/* clang-format on */
