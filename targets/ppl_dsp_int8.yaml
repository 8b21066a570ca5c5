version: 1
name: ppl_dsp_int8
id: 301
description: OpenPPL on DSPs
checked: documentation
definition: ours

export: pplnn

formats:
  activation: {type: uint8}
  weight: {type: uint8}
  bias: {type: int32, range: [-536870912, 536870911]}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match:
      - Relu|Clip(Conv|ConvTranspose|Gemm(*, stored))
      - Conv|ConvTranspose|Gemm(*, stored)
    configs: weighted
  - match: [Relu|Clip(Add|Sub), Add|Sub]
    configs: plain
    inputs: shared
  - match:
      - Relu|Clip(Mul)
      - Mul|Div|Max|PRelu|Relu|Clip|LeakyRelu|Sigmoid|Softmax
      - AveragePool|GlobalAveragePool|ReduceMean
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Pad|Reshape|Flatten
    configs: plain
    output: shared
