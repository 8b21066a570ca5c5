# TensorRT takes symmetric codes only, and adds a float bias to the scaled sum.
version: 1
name: trt_int8
id: 101
description: NVIDIA TensorRT, int8
checked: documentation

requantize: dequantize
export: tensorrt

formats:
  activation: {type: int8, symmetric: true}
  weight: {type: int8, symmetric: true, per: channel}

configs:
  weighted: {input: activation, weight: weight, output: activation}
  plain: {input: activation, output: activation}

patterns:
  # Scores go from the product to the Softmax in float: a mask would leave them no codes.
  - name: attention
    match:
      - Softmax(MatMul)
      - Softmax(Div|Mul|Add(MatMul, *))
      - Softmax(Add(Div|Mul(MatMul, *), *))
    configs: plain
    side_inputs: float
    output: own_if_needed
  - match:
      - Mul(Sigmoid(&Conv|ConvTranspose|Gemm), &Conv|ConvTranspose|Gemm)
      - Relu|Clip|Sigmoid|Gelu(Conv|ConvTranspose|Gemm|MatMul(*, stored))
      - Relu|Clip|Sigmoid|Gelu(Add(MatMul(*, stored), stored))
    configs: weighted
  - match: ["Add(MatMul(*, stored), stored)", "Conv|ConvTranspose|Gemm|MatMul(*, stored)"]
    configs: weighted
    output: own_if_needed
  - match: MatMul
    configs: plain
    output: own_if_needed
  - match: Relu|Clip(Add|Sub|Mul)
    configs: plain
  - match:
      - Add|Sub|Mul|Div|Max|PRelu
      - Relu|Clip|LeakyRelu|Sigmoid|HardSigmoid|HardSwish|Gelu
      - AveragePool|GlobalAveragePool|ReduceMean|Softmax|LayerNormalization
    configs: plain
  - match: Concat|MaxPool|GlobalMaxPool|Resize|Slice|Pad|Reshape|Flatten|Transpose
    configs: plain
    output: shared
