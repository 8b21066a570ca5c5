# The device holds activations as int8. The export moves each zero point down by 128.
version: 1
name: asc_int8
id: 106
description: Huawei Ascend
checked: documentation

rounding: half_away
requantize: dequantize
export: ascend

formats:
  activation: {type: uint8, min_scale: 2^-23, max_scale: 2^23}
  filters: {type: int8, symmetric: true, per: channel, min_scale: 2^-23, max_scale: 2^23}
  matrix: {type: int8, symmetric: true, min_scale: 2^-23, max_scale: 2^23}

# A record has the scale of a layer's input, and none for its result.
configs:
  convolution: {input: activation, weight: filters}
  dense: {input: activation, weight: matrix}
  pool: {input: activation}

patterns:
  - {match: "Conv|ConvTranspose(*, stored)", configs: convolution}
  - {match: "Gemm(*, stored)", configs: dense}
  - {match: AveragePool, configs: pool}
