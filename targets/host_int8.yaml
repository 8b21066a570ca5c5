# qmill's own engine. ONNX Runtime runs the same file on its integer kernels.
version: 1
name: host_int8
id: 401
description: CPUs, through qmill or ONNX Runtime

rounding: half_even
requantize: float

formats:
  # On x86, ONNX Runtime falls back to float for an int8 tensor that has two readers.
  activation: {type: uint8}
  # Without safe pairs, ONNX Runtime overflows on x86 processors that lack VNNI.
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel, safe_pairs: true}
  bias: {type: int32}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation}
  plain: {input: activation, output: activation}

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
  - match: Relu|Clip(Add(MatMul(*, stored), const))
    configs: [weighted]
  - match: Add(MatMul(*, stored), const)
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
