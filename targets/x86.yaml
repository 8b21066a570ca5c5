# PyTorch's x86 and FBGEMM backends. Activations have 7 bits, so that no pair of products saturates
# on a processor without VNNI.
version: 1
name: x86
description: x86 runtimes that saturate on AVX2, with a reduced range
checked: runtime
extends: qnnpack

add: requantize
split_clamps: true

formats:
  u8: {type: uint8, range: [0, 127], min_scale: 2^-23}

configs:
  weighted: {input: u8, weight: channel_weight, bias: bias, output: u8}
  plain: {input: u8, output: u8}
  unit: {input: u8, output: u8_unit}
  tanh: {input: u8, output: u8_tanh}
  dynamic:
    - {mode: dynamic, input: u8, weight: channel_weight}
    - {mode: weight-only, weight: half}
