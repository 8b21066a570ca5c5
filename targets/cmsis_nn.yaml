# The int8 scheme that CMSIS-NN shares with TensorFlow Lite Micro. No step needs floating point.
version: 1
name: cmsis_nn
description: Arm Cortex-M, through CMSIS-NN or qmill codegen
checked: documentation

requantize: double_rounding
policy: connected

formats:
  activation: {type: int8}
  unit: {type: int8, scale: 2^-8, zero_point: -128}
  tanh: {type: int8, scale: 2^-7, zero_point: 0}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel}
  bias: {type: int32}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}
  unit: {input: activation, output: unit}
  tanh: {input: activation, output: tanh}

patterns:
  - match:
      - Relu|Clip(Add(MatMul(*, stored), stored))
      - Add(MatMul(*, stored), stored)
      - Relu|Clip(Conv|ConvTranspose|Gemm|MatMul(*, stored))
      - Conv|ConvTranspose|Gemm|MatMul(*, stored)
    configs: weighted
  - match: [Relu|Clip(Add|Mul), Add|Sub|Mul|MatMul|GlobalAveragePool]
    configs: plain
  - match: Relu|Clip|LeakyRelu|HardSwish|HardSigmoid|Elu|Selu|Gelu|Softplus|Mish|Exp|Abs|Neg
    configs: plain
  - match: Div(*, stored)
    configs: plain
  - {match: Sigmoid|Softmax, configs: unit}
  - {match: Tanh, configs: tanh}
  - match:
      - Concat|MaxPool|GlobalMaxPool|AveragePool|Resize|Pad|Slice|Split
      - Reshape|Flatten|Squeeze|Unsqueeze|Transpose|DepthToSpace|SpaceToDepth|Gather|Expand|Tile
    configs: plain
    output: shared
