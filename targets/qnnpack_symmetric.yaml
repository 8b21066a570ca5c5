version: 1
name: qnnpack_symmetric
description: PyTorch's QNNPACK engine, with int8 activations
checked: runtime
extends: qnnpack

add: shift_up

formats:
  tensor_weight: {type: int8, range: [-127, 127], symmetric: true, min_scale: 2^-12}

configs:
  weighted:
    - {input: s8, weight: s8_weight, bias: bias, output: s8}
  transposed: {input: s8, weight: tensor_weight, bias: bias, output: s8}
  plain: {input: s8, output: s8}
  unit: {input: s8, output: s8_unit}
  tanh: {input: s8, output: s8_tanh}
