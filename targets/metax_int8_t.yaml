version: 1
name: metax_int8_t
id: 702
description: MetaX GPUs, with one scale for each tensor
checked: documentation
definition: ours
extends: metax_int8_c

requantize: dequantize

formats:
  activation: {type: uint8}
  weight: {type: uint8}
  bias: {type: float32}
