# Every node is int8, unless a recipe's activation_bits and weight_bits choose another config.
version: 1
name: ppl_cuda_mix
id: 204
description: OpenPPL on CUDA, int8, int4 or float16 for each node
checked: documentation
definition: ours
extends: ppl_cuda_int8
export: qdq

formats:
  nibble: {type: int4, symmetric: true}
  nibble_weight: {type: int4, symmetric: true, per: channel}
  half: {type: float16}

configs:
  weighted:
    - {input: activation, weight: weight, bias: bias, output: activation}
    - {input: nibble, weight: nibble_weight, bias: bias, output: nibble}
    - {input: half, weight: half, output: half}
  plain:
    - {input: activation, output: activation}
    - {input: nibble, output: nibble}
    - {input: half, output: half}
