# Graphcore's E4M3 has no negative zero, and ends at 240.
version: 1
name: graphcore_fp8
id: 901
description: Graphcore IPU, FP8 E4M3FNUZ
checked: documentation
definition: ours

requantize: dequantize

formats:
  activation: {type: float8_e4m3fnuz, power_of_two: true}
  weight: {type: float8_e4m3fnuz, power_of_two: true, per: channel}

configs:
  weighted: {input: activation, weight: weight, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match:
      - Mul(Sigmoid(&Conv|ConvTranspose|Gemm), &Conv|ConvTranspose|Gemm)
      - Relu|Clip|Sigmoid|LeakyRelu|PRelu(Conv|ConvTranspose|Gemm|MatMul(*, stored))
      - Conv|ConvTranspose|Gemm|MatMul(*, stored)
    configs: weighted
  - match:
      - Relu|Clip(Add|Mul)
      - MatMul|Add|Mul|PRelu|Relu|Clip|LeakyRelu|Sigmoid|AveragePool|GlobalAveragePool|ReduceMean
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Split|Transpose|Reshape|Flatten
    configs: plain
    output: shared
