version: 1
name: tengine_int8
id: 104
description: OPEN AI LAB Tengine, uint8
checked: documentation

rounding: half_away
requantize: dequantize
export: tengine
# Its converter needs a scale for every activation.
policy: connected

formats:
  activation: {type: uint8}
  weight: {type: uint8}
  bias: {type: int32, range: [-536870912, 536870911]}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match:
      - Relu|Clip(Conv|Gemm|MatMul(*, stored))
      - Conv|Gemm|MatMul(*, stored)
    configs: weighted
  - match: [Relu|Clip(Add), Add]
    configs: plain
    inputs: shared
  - match:
      - Relu|Clip(Mul)
      - MatMul|Mul|Relu|Clip|LeakyRelu|Sigmoid|Softmax|AveragePool|GlobalAveragePool
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Split|Pad|Transpose|Reshape|Flatten|Squeeze|Unsqueeze
    configs: plain
    output: shared
