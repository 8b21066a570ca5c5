#include "kernels/selection.h"
#include "oplib/convert.h"

#if QM_HAS(quantize_per_tensor)
qm_status qm_ops_quantize_per_tensor(const qm_tensor *input, double scale, int64_t zero_point,
                                     int64_t quant_min, int64_t quant_max, const qm_tensor *out,
                                     qm_error *err)
{
    const qm_tensor scales = {.dtype = QM_FLOAT64, .data = &scale};
    const qm_tensor zero_points = {.dtype = QM_INT64, .data = &zero_point};
    return qm_ops_quantize_per_tensor_indirect(input, &scales, &zero_points, quant_min, quant_max,
                                               out, err);
}
#endif

#if QM_HAS(quantize_per_tensor_indirect) || QM_HAS(quantize_per_tensor)
qm_status qm_ops_quantize_per_tensor_indirect(const qm_tensor *input, const qm_tensor *scale,
                                              const qm_tensor *zero_point, int64_t quant_min,
                                              int64_t quant_max, const qm_tensor *out,
                                              qm_error *err)
{
    const qm_conversion r = {"quantize_per_tensor",
                             input,
                             scale,
                             zero_point,
                             out,
                             .per = QM_PER_TENSOR,
                             .quantizes = true,
                             .min = quant_min,
                             .max = quant_max};
    return qm_ops_convert(&r, err);
}
#endif

#if QM_HAS(quantize_per_channel)
qm_status qm_ops_quantize_per_channel(const qm_tensor *input, const qm_tensor *scales,
                                      const qm_tensor *zero_points, int64_t axis, int64_t quant_min,
                                      int64_t quant_max, const qm_tensor *out, qm_error *err)
{
    const qm_conversion r = {"quantize_per_channel",
                             input,
                             scales,
                             zero_points,
                             out,
                             .per = QM_PER_CHANNEL,
                             .axis = axis,
                             .quantizes = true,
                             .min = quant_min,
                             .max = quant_max};
    return qm_ops_convert(&r, err);
}
#endif

#if QM_HAS(quantize_per_token)
qm_status qm_ops_quantize_per_token(const qm_tensor *input, const qm_tensor *scales,
                                    const qm_tensor *zero_points, int64_t quant_min,
                                    int64_t quant_max, const qm_tensor *out, qm_error *err)
{
    const qm_conversion r = {"quantize_per_token",
                             input,
                             scales,
                             zero_points,
                             out,
                             .per = QM_PER_TOKEN,
                             .quantizes = true,
                             .min = quant_min,
                             .max = quant_max};
    return qm_ops_convert(&r, err);
}
#endif

#if QM_HAS(dequantize_per_tensor)
qm_status qm_ops_dequantize_per_tensor(const qm_tensor *input, double scale, int64_t zero_point,
                                       const qm_tensor *out, qm_error *err)
{
    const qm_tensor scales = {.dtype = QM_FLOAT64, .data = &scale};
    const qm_tensor zero_points = {.dtype = QM_INT64, .data = &zero_point};
    return qm_ops_dequantize_per_tensor_indirect(input, &scales, &zero_points, out, err);
}
#endif

#if QM_HAS(dequantize_per_tensor_indirect) || QM_HAS(dequantize_per_tensor)
qm_status qm_ops_dequantize_per_tensor_indirect(const qm_tensor *input, const qm_tensor *scale,
                                                const qm_tensor *zero_point, const qm_tensor *out,
                                                qm_error *err)
{
    const qm_conversion r = {"dequantize_per_tensor", input, scale, zero_point, out,
                             .per = QM_PER_TENSOR};
    return qm_ops_convert(&r, err);
}
#endif

#if QM_HAS(dequantize_per_channel)
qm_status qm_ops_dequantize_per_channel(const qm_tensor *input, const qm_tensor *scales,
                                        const qm_tensor *zero_points, int64_t axis,
                                        const qm_tensor *out, qm_error *err)
{
    const qm_conversion r = {"dequantize_per_channel", input,       scales, zero_points, out,
                             .per = QM_PER_CHANNEL,    .axis = axis};
    return qm_ops_convert(&r, err);
}
#endif

#if QM_HAS(dequantize_per_token)
qm_status qm_ops_dequantize_per_token(const qm_tensor *input, const qm_tensor *scales,
                                      const qm_tensor *zero_points, const qm_tensor *out,
                                      qm_error *err)
{
    const qm_conversion r = {"dequantize_per_token", input, scales, zero_points, out,
                             .per = QM_PER_TOKEN};
    return qm_ops_convert(&r, err);
}
#endif
