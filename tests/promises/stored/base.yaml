# With target.yaml, it has every key of version 1.
version: 1
name: base
rounding: half_away
reciprocal: true
requantize: double_rounding
multiplier_bits: 16
add: shift_up
export: qdq
policy: aggressive
matching: backward
split_clamps: false
formats:
  activation: {type: uint8, min_scale: 2^-20, max_scale: 64}
  unit: {type: int8, scale: 0.00390625, zero_point: -128}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel, safe_pairs: true}
  groups: {type: int4, per: block, block_size: 16}
  bias: {type: int32, significant_bits: 16}
configs:
  plain: {input: activation, output: activation}
  squashed: {input: activation, output: unit}
  layer:
    - {input: activation, weight: weight, bias: bias, output: activation, accumulator_bits: 24}
    - {mode: weight-only, weight: groups}
patterns:
  - {match: Conv, configs: layer, when: depthwise, name: depthwise}
  - {match: [Relu(Conv), Conv, Gemm, MatMul], configs: layer}
  - {match: "Add(MatMul, const)", configs: layer, root: MatMul, side_inputs: float}
  - {match: "Relu(Add)", configs: plain, inside: quantized}
  - {match: Add, configs: plain, inputs: own, output: own_if_needed, when: binary}
  - {match: MaxPool|Flatten, configs: plain, inputs: shared, output: shared}
  - {match: Sigmoid, configs: squashed}
