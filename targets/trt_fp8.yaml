version: 1
name: trt_fp8
id: 105
description: NVIDIA TensorRT, FP8 E4M3
checked: documentation

requantize: dequantize
export: tensorrt

formats:
  activation: {type: float8_e4m3fn, power_of_two: true}
  weight: {type: float8_e4m3fn, power_of_two: true, per: channel}

# The results of products stay float.
configs:
  weighted: {input: activation, weight: weight}
  product: {input: activation}
  plain: {input: activation, output: activation}

patterns:
  - {match: "Conv|ConvTranspose|Gemm|MatMul(*, stored)", configs: weighted}
  - {match: MatMul, configs: product}
  - {match: AveragePool|GlobalAveragePool, configs: plain}
