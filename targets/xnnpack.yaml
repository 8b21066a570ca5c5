# The rules of ExecuTorch's XNNPACK quantizer, with the arithmetic of XNNPACK's x86 kernels.
version: 1
name: xnnpack
description: XNNPACK, through ExecuTorch or LiteRT
checked: documentation

add: shift_up

formats:
  activation: {type: int8, min_scale: 2^-12}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel, min_scale: 2^-12}
  bias: {type: int32}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}
  dynamic: {mode: dynamic, input: activation, weight: weight}

patterns:
  - match: ["Relu|Clip(Conv|ConvTranspose(*, stored))", "Conv|ConvTranspose(*, stored)"]
    configs: weighted
  - match:
      - Relu|Clip(Add(MatMul(*, stored), stored))
      - Add(MatMul(*, stored), stored)
      - Relu|Clip(Gemm|MatMul(*, stored))
      - Gemm|MatMul(*, stored)
    configs: [weighted, dynamic]
  - match: [Relu|Clip(Add|Mul), Add|Mul]
    configs: plain
  - match:
      - Concat|GlobalAveragePool|ReduceMean|Relu|Clip|MaxPool
      - Transpose|Squeeze|Unsqueeze|Reshape|Flatten|Slice
    configs: plain
    output: shared
