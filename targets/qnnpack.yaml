# PyTorch's backend config for QNNPACK. Its bias is stored as a float and used as an int32, which is
# what this file says. Batch norms are folded before patterns are matched.
version: 1
name: qnnpack
description: PyTorch's QNNPACK engine, with uint8 activations
checked: runtime

reciprocal: true
add: shift_away

formats:
  u8: {type: uint8, min_scale: 2^-23}
  u8_unit: {type: uint8, scale: 2^-8, zero_point: 0}
  u8_tanh: {type: uint8, scale: 2^-7, zero_point: 128}
  weight: {type: int8, symmetric: true, min_scale: 2^-23}
  channel_weight: {type: int8, symmetric: true, per: channel, min_scale: 2^-23}
  # XNNPACK runs the signed form. It needs input * weight / output to be at least 2^-32.
  s8: {type: int8, min_scale: 2^-12}
  s8_unit: {type: int8, scale: 2^-8, zero_point: -128}
  s8_tanh: {type: int8, scale: 2^-7, zero_point: 0}
  s8_weight: {type: int8, range: [-127, 127], symmetric: true, per: channel, min_scale: 2^-12}
  bias: {type: int32}
  half: {type: float16}
  byte_rows: {type: uint8, per: channel}
  nibble_rows: {type: uint4, per: channel}

# The first of each list is PyTorch's default request. The others are accepted too.
configs:
  weighted:
    - {input: u8, weight: weight, bias: bias, output: u8}
    - {input: u8, weight: channel_weight, bias: bias, output: u8}
    - {input: s8, weight: s8_weight, bias: bias, output: s8}
  transposed:
    - {input: u8, weight: weight, bias: bias, output: u8}
  plain: [{input: u8, output: u8}, {input: s8, output: s8}]
  unit: [{input: u8, output: u8_unit}, {input: s8, output: s8_unit}]
  tanh: [{input: u8, output: u8_tanh}, {input: s8, output: s8_tanh}]
  dynamic:
    - {mode: dynamic, input: u8, weight: weight}
    - {mode: dynamic, input: u8, weight: channel_weight}
    # PyTorch calls this one dynamic too, but its kernel takes float32 activations.
    - {mode: weight-only, weight: half}
  embedding: [{mode: weight-only, weight: byte_rows}, {mode: weight-only, weight: nibble_rows}]

patterns:
  - name: conv
    match: ["Relu(Conv(*, stored))", "Conv(*, stored)"]
    configs: weighted
  - name: transposed conv
    match: ConvTranspose(*, stored)
    configs: transposed
  - name: linear
    match:
      - Relu(Add(MatMul(*, stored), stored))
      - Add(MatMul(*, stored), stored)
      - Relu(Gemm|MatMul(*, stored))
      - Gemm|MatMul(*, stored)
    configs: [weighted, dynamic]
  - name: binary
    match: [Relu(Add|Mul), Add|Mul|MatMul]
    configs: plain
  - name: batch norm
    match: [Relu(BatchNormalization), BatchNormalization]
    configs: plain
  - match: Elu|LeakyRelu|HardSwish|PRelu|Dropout|InstanceNormalization|GroupNormalization
    configs: plain
  - match: Sigmoid|HardSigmoid|Softmax
    configs: unit
  - match: Tanh
    configs: tanh
  - match:
      - Concat|Relu|Clip|MaxPool|AveragePool|GlobalAveragePool|ReduceMean|Resize
      - DepthToSpace|SpaceToDepth|Identity|Flatten|Reshape|Transpose|Squeeze|Unsqueeze|Slice|Tile
    configs: plain
    output: shared
  - name: rnn
    match: LSTM|GRU|RNN
    configs: dynamic
  - name: embedding
    match: Gather(stored)
    configs: embedding
