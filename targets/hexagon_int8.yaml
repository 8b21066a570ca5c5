version: 1
name: hexagon_int8
id: 801
description: Qualcomm Hexagon, with a scale for each channel of weights
checked: tool
definition: ours
extends: qnn_dsp_int8

formats:
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel}
  bias: {type: int32}

patterns:
  - match: ["Relu|Clip(MatMul(*, stored))", MatMul]
    configs: [weighted, plain]
