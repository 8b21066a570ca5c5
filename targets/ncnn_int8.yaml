# ncnn quantizes the input of each layer, and gives floats.
version: 1
name: ncnn_int8
id: 102
description: Tencent ncnn
checked: runtime

rounding: half_away
reciprocal: true
requantize: dequantize
export: ncnn

formats:
  activation: {type: int8, range: [-127, 127], symmetric: true}
  weight: {type: int8, range: [-127, 127], symmetric: true, per: group}
  # Winograd's transform of wider weights would overflow.
  winograd: {type: int8, range: [-31, 31], symmetric: true, per: channel}

configs:
  weighted: {input: activation, weight: weight}
  winograd: {input: activation, weight: winograd}

patterns:
  - {match: "Conv(*, stored)", when: plain_3x3, configs: winograd}
  - {match: "Conv|Gemm|MatMul(*, stored)", configs: weighted}
