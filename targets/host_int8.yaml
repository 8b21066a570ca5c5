# qmill's own engine. ONNX Runtime runs the same file on its integer kernels.
version: 1
name: host_int8
id: 401
description: CPUs, through qmill or ONNX Runtime
checked: runtime
definition: ours

rounding: half_even
requantize: float
split_clamps: true

formats:
  # On x86, ONNX Runtime falls back to float for an int8 tensor that has two readers.
  activation: {type: uint8}
  wide: {type: uint16}
  # Without safe pairs, ONNX Runtime overflows on x86 processors that lack VNNI.
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel, safe_pairs: true}
  bias: {type: int32}
  rows: {type: int8, symmetric: true, per: channel}
  byte_blocks: {type: uint8, per: block}
  nibble_blocks: {type: uint4, per: block}
  half: {type: float16}

# A recipe can ask for the second of each pair.
configs:
  weighted:
    - {input: activation, weight: weight, bias: bias, output: activation}
    - {input: wide, weight: weight, bias: bias, output: wide}
  plain:
    - {input: activation, output: activation}
    - {input: wide, output: wide}
  dynamic: {mode: dynamic, input: activation, weight: weight}
  table: {mode: weight-only, weight: rows}
  weight_only:
    - {mode: weight-only, weight: byte_blocks}
    - {mode: weight-only, weight: nibble_blocks}
    - {mode: weight-only, weight: half}

# The graph is read from its end, and the first pattern that fits a node wins.
patterns:
  # Scores go from the product to the Softmax in float: a mask would leave them no codes.
  - name: attention
    match:
      - Softmax(MatMul)
      - Softmax(Div|Mul|Add(MatMul, *))
      - Softmax(Add(Div|Mul(MatMul, *), *))
      - Softmax(Where(*, MatMul, *))
      - Softmax(Where(*, *, MatMul))
      - Softmax(Where(*, Div|Mul(MatMul, *), *))
      - Softmax(Where(*, *, Div|Mul(MatMul, *)))
      - Softmax(Add(Where(*, Div|Mul(MatMul, *), *), *))
    configs: [plain]
    side_inputs: float
    output: own_if_needed
  # qmill makes one table of it. ONNX Runtime has integer kernels for the two halves only.
  - name: SiLU
    match: Mul(*, Sigmoid)
    when: unary
    inside: quantized
    configs: [plain]

  - match: Relu|Clip(Conv|ConvTranspose|Gemm|MatMul(*, stored))
    configs: [weighted]
  - match: Conv|ConvTranspose(*, stored)
    configs: [weighted]
  - match: Relu|Clip(Add(MatMul(*, stored), stored))
    configs: [weighted]
  - match: Add(MatMul(*, stored), stored)
    configs: [weighted]
    output: own_if_needed
  - match: Gemm|MatMul(*, stored)
    configs: [weighted]
    output: own_if_needed
  - match: MatMul
    configs: [plain]
    output: own_if_needed

  - match: Relu|Clip(Add|Mul)
    configs: [plain]
  - match: Add|Mul|Concat|GlobalAveragePool
    configs: [plain]
  - match: AveragePool
    when: plain_pool
    configs: [plain]
  # A function of one tensor runs as a table.
  - match: Relu|Clip|LeakyRelu|Sigmoid|HardSigmoid|HardSwish|Tanh
    configs: [plain]
  - match: MaxPool|Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Split|Pad|Resize|DepthToSpace|SpaceToDepth
    configs: [plain]
    output: shared

  - match: Gemm|MatMul|LSTM|GRU|RNN
    configs: [dynamic, weight_only]
  - match: Gather(stored)
    configs: [table, weight_only]
