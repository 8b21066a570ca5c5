# The ONNX path of BrainChip's QuantizeML: its 24 patterns in its order, and its 8-bit scheme.
version: 1
name: akida
description: BrainChip Akida 2.0
checked: documentation

rounding: half_up
requantize: single_rounding
multiplier_bits: 8
add: shift_up
matching: forward
policy: connected

formats:
  activation: {type: int8, symmetric: true, per: channel}
  # Add can only shift its inputs.
  addend: {type: int8, symmetric: true, power_of_two: true, min_scale: 2^-7}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel}
  bias: {type: int32, significant_bits: 8}

configs:
  weighted: {input: activation, weight: weight, bias: bias, output: activation, accumulator_bits: 32}
  add: {input: addend, output: addend}
  concat: {input: activation, output: activation}
  input: {output: activation}

patterns:
  - {name: conv, match: GlobalAveragePool(Relu(Conv)), configs: weighted}
  - {name: conv, match: MaxPool(Relu(Conv)), configs: weighted}
  - {name: conv, match: GlobalAveragePool(Conv), configs: weighted}
  - {name: depthwise conv, match: Relu(Conv), when: depthwise, configs: weighted}
  - {name: conv, match: Relu(Conv), configs: weighted}
  - {name: conv, match: GlobalAveragePool(Clip(Conv)), configs: weighted}
  - {name: conv, match: MaxPool(Clip(Conv)), configs: weighted}
  - {name: depthwise conv, match: Clip(Conv), when: depthwise, configs: weighted}
  - {name: conv, match: Clip(Conv), configs: weighted}
  - {name: depthwise conv, match: Conv, when: depthwise, configs: weighted}
  - {name: conv, match: Conv, configs: weighted}
  - {name: dense, match: Relu(Gemm(Flatten)), configs: weighted, output: own_if_needed}
  - {name: dense, match: Clip(Gemm(Flatten)), configs: weighted, output: own_if_needed}
  - {name: dense, match: Gemm(Flatten), configs: weighted, output: own_if_needed}
  - {name: dense, match: Relu(Gemm), configs: weighted, output: own_if_needed}
  - {name: dense, match: Clip(Gemm), configs: weighted, output: own_if_needed}
  - {name: dense, match: Gemm, configs: weighted, output: own_if_needed}
  - {name: add, match: Relu(Add), when: binary, configs: add}
  - {name: add, match: Add, when: binary, configs: add}
  - {name: concat, match: Concat, configs: concat, output: shared}
  - {name: transposed conv, match: Clip(ConvTranspose), configs: weighted}
  - {name: transposed conv, match: Relu(ConvTranspose), configs: weighted}
  - {name: transposed conv, match: ConvTranspose, configs: weighted}
  - {name: input quantizer, match: "Add(Mul(Transpose, const), const)", when: at_input, configs: input}
  - {name: input quantizer, match: "Mul(Transpose, const)", when: at_input, configs: input}
  - {name: input quantizer, match: "Add(Mul(*, const), const)", when: at_input, configs: input}
  - {name: input quantizer, match: "Mul(*, const)", when: at_input, configs: input}
