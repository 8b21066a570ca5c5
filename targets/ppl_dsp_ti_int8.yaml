version: 1
name: ppl_dsp_ti_int8
id: 303
description: OpenPPL on Texas Instruments DSPs
checked: documentation
definition: ours
extends: ppl_dsp_int8

requantize: dequantize

formats:
  activation: {type: int8, symmetric: true}
  weight: {type: int8, symmetric: true, per: channel}
  bias: {type: float32}
