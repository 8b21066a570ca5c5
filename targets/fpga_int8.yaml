version: 1
name: fpga_int8
id: 502
description: FPGA designs with one power-of-two scale for each tensor
checked: documentation
definition: ours
extends: nxp_int8

rounding: half_even
requantize: float
add: requantize
export: qdq

formats:
  weight: {type: int8, symmetric: true, power_of_two: true}
  bias: {type: int32, range: [-536870912, 536870911]}

patterns:
  - match: ["Relu|Clip(ConvTranspose(*, stored))", "ConvTranspose(*, stored)"]
    configs: weighted
