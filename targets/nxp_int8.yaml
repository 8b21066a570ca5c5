# Scales are powers of two, so a shift requantizes.
version: 1
name: nxp_int8
id: 501
description: NXP accelerators
checked: documentation
definition: ours

rounding: half_up
requantize: single_rounding
add: shift_up
export: nxp

formats:
  activation: {type: int8, symmetric: true, power_of_two: true}
  weight: {type: int8, symmetric: true, power_of_two: true, per: channel}
  bias: {type: int32, range: [-1073741824, 1073741823]}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

patterns:
  - match: ["Relu|Clip(Conv|Gemm(*, stored))", "Conv|Gemm(*, stored)"]
    configs: weighted
  - match: [Relu|Clip(Add|Sub), Add|Sub]
    configs: plain
    inputs: shared
  - match:
      - Relu|Clip(Mul)
      - Mul|Div|Max|PRelu|Relu|Clip|LeakyRelu|Sigmoid|AveragePool|GlobalAveragePool
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Pad
    configs: plain
    output: shared
