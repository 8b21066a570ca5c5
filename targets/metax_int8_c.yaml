version: 1
name: metax_int8_c
id: 701
description: MetaX GPUs, with a scale for each channel of weights
checked: documentation
definition: ours

formats:
  activation: {type: int8, range: [-127, 127], symmetric: true}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel}
  bias: {type: int32, range: [-536870912, 536870911]}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match: ["Relu|Clip(Conv|Gemm|MatMul(*, stored))", "Conv|Gemm|MatMul(*, stored)"]
    configs: weighted
  - match: [Relu|Clip(Add), Add]
    configs: plain
    inputs: shared
  - match:
      - Relu|Clip(Mul)
      - MatMul|Mul|PRelu|Relu|Clip|LeakyRelu|AveragePool|GlobalAveragePool
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Split|Transpose|Reshape|Flatten
    configs: plain
    output: shared
