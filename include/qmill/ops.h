/* libqmill_ops: the quantized_decomposed operators of PyTorch and ExecuTorch.
 *
 * The caller owns all memory, and gives each output its type and its exact shape. An output may not
 * overlap another tensor of the call. The library allocates nothing and keeps no state, so any
 * number of threads may call it.
 *
 * Every call returns QM_OK or QM_ERR_ARGUMENT. After an error, the outputs are as they were and
 * `err`, which may be NULL, names the operator, the argument and the cause.
 *
 *   Reals   float32, float16, bfloat16 or float64
 *   Codes   uint8, int8, uint16, int16 or int32
 *
 * docs/operator-library.md gives the arithmetic. */
#ifndef QMILL_OPS_H
#define QMILL_OPS_H

#include <stddef.h>

#include <qmill/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Reals to codes: clamp(round(input * (1 / scale)) + zero_point) ----
 *
 * `out` has the shape of `input`. Tensors of scales are float64 or float32, and tensors of zero
 * points are int64 or int32, or NULL for zeros. They hold one element for the whole tensor, for
 * each channel along `axis`, or for each token, which is a row of the last axis. */

QM_API qm_status qm_ops_quantize_per_tensor(const qm_tensor *input, double scale,
                                            int64_t zero_point, int64_t quant_min,
                                            int64_t quant_max, const qm_tensor *out, qm_error *err);
QM_API qm_status qm_ops_quantize_per_tensor_indirect(const qm_tensor *input, const qm_tensor *scale,
                                                     const qm_tensor *zero_point, int64_t quant_min,
                                                     int64_t quant_max, const qm_tensor *out,
                                                     qm_error *err);
QM_API qm_status qm_ops_quantize_per_channel(const qm_tensor *input, const qm_tensor *scales,
                                             const qm_tensor *zero_points, int64_t axis,
                                             int64_t quant_min, int64_t quant_max,
                                             const qm_tensor *out, qm_error *err);
QM_API qm_status qm_ops_quantize_per_token(const qm_tensor *input, const qm_tensor *scales,
                                           const qm_tensor *zero_points, int64_t quant_min,
                                           int64_t quant_max, const qm_tensor *out, qm_error *err);

/* ---- Codes to reals: (input - zero_point) * scale, with the same parameters ---- */

QM_API qm_status qm_ops_dequantize_per_tensor(const qm_tensor *input, double scale,
                                              int64_t zero_point, const qm_tensor *out,
                                              qm_error *err);
QM_API qm_status qm_ops_dequantize_per_tensor_indirect(const qm_tensor *input,
                                                       const qm_tensor *scale,
                                                       const qm_tensor *zero_point,
                                                       const qm_tensor *out, qm_error *err);
QM_API qm_status qm_ops_dequantize_per_channel(const qm_tensor *input, const qm_tensor *scales,
                                               const qm_tensor *zero_points, int64_t axis,
                                               const qm_tensor *out, qm_error *err);
QM_API qm_status qm_ops_dequantize_per_token(const qm_tensor *input, const qm_tensor *scales,
                                             const qm_tensor *zero_points, const qm_tensor *out,
                                             qm_error *err);

/* ---- Parameters whose codes cover zero and all of `input` ----
 *
 * `input` is float32, float16 or bfloat16. Its NaNs are ignored, and an infinity is an error.
 * Scales are float64 and zero points are int64. */

/* Each output has one element. */
QM_API qm_status qm_ops_choose_qparams(const qm_tensor *input, int64_t quant_min, int64_t quant_max,
                                       const qm_tensor *scale_out, const qm_tensor *zero_point_out,
                                       qm_error *err);
/* For codes from -128 to 127. Each output has the shape of `input`, with 1 as its last dimension.
 * At an infinity, the parameters of the tokens before it have been written. */
QM_API qm_status qm_ops_choose_qparams_per_token_asymmetric(const qm_tensor *input,
                                                            const qm_tensor *scale_out,
                                                            const qm_tensor *zero_point_out,
                                                            qm_error *err);

/* ---- Arithmetic ---- */

/* The three tensors have one shape and one type: that of codes, or int64. `out` may be `a` or `b`.
 */
QM_API qm_status qm_ops_add(const qm_tensor *a, double a_scale, int64_t a_zero_point,
                            const qm_tensor *b, double b_scale, int64_t b_zero_point,
                            double out_scale, int64_t out_zero_point, int64_t out_quant_min,
                            int64_t out_quant_max, const qm_tensor *out, qm_error *err);

/* In both products `weight` is int8, and the others are float32, float16 or bfloat16. */

/* out[M, N] = input[M, K] * weight[K, N], with weight_scales[K]. */
QM_API qm_status qm_ops_mixed_mm(const qm_tensor *input, const qm_tensor *weight,
                                 const qm_tensor *weight_scales, const qm_tensor *out,
                                 qm_error *err);
/* out[M, N] = input[M, K] * transpose(weight[N, K]), with weight_scales[N] or [N, G]. A group has
 * ceil(K / G) columns; the last may have fewer, but not none. */
QM_API qm_status qm_ops_mixed_linear(const qm_tensor *input, const qm_tensor *weight,
                                     const qm_tensor *weight_scales, const qm_tensor *out,
                                     qm_error *err);

/* ---- Rows of a table of V rows and D columns: (value - zero_point) * scale ----
 *
 * `weight_scales` is [V] or [V, G], where G divides D. `weight_zero_points` has that shape or is
 * NULL. Those two and `out` are float32, float16 or bfloat16. `indices` is int64 or int32, and
 * `out` has its shape followed by D. */

/* `weight` is uint8 or int8 [V, D]. */
QM_API qm_status qm_ops_embedding_byte(const qm_tensor *weight, const qm_tensor *weight_scales,
                                       const qm_tensor *weight_zero_points,
                                       const qm_tensor *indices, const qm_tensor *out,
                                       qm_error *err);
/* `weight` is uint8 [V, D / 2]. Each value is stored plus 8, the first in the high bits. */
QM_API qm_status qm_ops_embedding_4bit(const qm_tensor *weight, const qm_tensor *weight_scales,
                                       const qm_tensor *weight_zero_points,
                                       const qm_tensor *indices, const qm_tensor *out,
                                       qm_error *err);
/* `weight` is uint8 [V, D / 4]. Each value is stored plus 2, the first in the low bits. */
QM_API qm_status qm_ops_embedding_2bit(const qm_tensor *weight, const qm_tensor *weight_scales,
                                       const qm_tensor *weight_zero_points,
                                       const qm_tensor *indices, const qm_tensor *out,
                                       qm_error *err);

/* ---- The registry, for interpreters: the same operators by their schemas ---- */

typedef struct qm_ops_schema qm_ops_schema;

typedef enum {
    QM_OPS_NONE = 0, /* an optional argument that is left out */
    QM_OPS_TENSOR = 1,
    QM_OPS_INT = 2,
    QM_OPS_FLOAT = 3,
    QM_OPS_DTYPE = 4
} qm_ops_kind;

typedef struct {
    qm_ops_kind kind;
    union {
        const qm_tensor *tensor;
        int64_t integer;
        double real;
        qm_dtype dtype;
    } as;
} qm_ops_value;

/* The names, such as "quantized_decomposed::add.out". An index past the end gives NULL. */
QM_API const char *qm_ops_name(size_t index);
/* NULL if there is none of that name. */
QM_API const qm_ops_schema *qm_ops_find(const char *name);
/* Takes every argument of ExecuTorch's schema in its order, the outputs too. */
QM_API qm_status qm_ops_call(const qm_ops_schema *schema, const qm_ops_value *arguments,
                             size_t count, qm_error *err);

#ifdef __cplusplus
}
#endif

#endif
