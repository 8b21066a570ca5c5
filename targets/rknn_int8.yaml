# These are the defaults of RKNN-Toolkit2. The first toolkit had uint8 with one scale for weights.
version: 1
name: rknn_int8
id: 601
description: Rockchip NPUs, through RKNN-Toolkit2
checked: tool

export: rknn

formats:
  activation: {type: int8}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel}
  bias: {type: int32, range: [-536870912, 536870911]}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match: ["Relu|Clip(Conv|Gemm|MatMul(*, stored))", "Conv|Gemm|MatMul(*, stored)"]
    configs: weighted
  # A product of two activations stays float: in codes, attention crashed the toolkit's compiler.
  - match:
      - Relu|Clip(Add|Mul)
      - Add|Mul|Relu|Clip|LeakyRelu|Sigmoid|GlobalAveragePool
    configs: plain
  - match:
      - AveragePool|MaxPool|GlobalMaxPool
      - Concat|Reshape|Flatten|Pad|Split|Transpose|Squeeze|Unsqueeze
    configs: plain
    output: shared
