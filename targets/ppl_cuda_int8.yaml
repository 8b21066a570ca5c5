version: 1
name: ppl_cuda_int8
id: 201
description: OpenPPL on CUDA, int8
checked: documentation

export: pplnn

formats:
  activation: {type: int8, symmetric: true}
  weight: {type: int8, symmetric: true, per: channel}
  bias: {type: int32}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match:
      - Relu|Clip|Sigmoid|LeakyRelu(Conv|Gemm(*, stored))
      - Conv|Gemm(*, stored)
    configs: weighted
  - match: [Relu|Clip(Add), Add]
    configs: plain
    inputs: shared
  - match:
      - Relu|Clip(Mul)
      - Mul|PRelu|Relu|Clip|LeakyRelu|Sigmoid|AveragePool|GlobalAveragePool|ReduceMean
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Split|Transpose|Reshape|Flatten
    configs: plain
    output: shared
