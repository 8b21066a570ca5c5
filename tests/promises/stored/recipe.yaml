# It has every key of version 1.
version: 1
policy: all-in
overrides:
  - {name: stem, platform: fp32}
  - {glob: "depth*", op: Conv, platform: target.yaml}
  - {op: [Gemm], weight_bits: 3, activation_bits: 8, observer: minmax}
formats:
  activation: {type: int8}
configs:
  own: {input: activation, output: activation}
patterns:
  - {match: MaxPool, configs: [own], name: pooling}
