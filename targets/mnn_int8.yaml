version: 1
name: mnn_int8
id: 100
description: Alibaba MNN
checked: runtime

rounding: half_away
reciprocal: true
requantize: dequantize
export: mnn

formats:
  activation: {type: int8, range: [-127, 127], symmetric: true}
  filters: {type: int8, range: [-127, 127], symmetric: true, per: channel}

configs:
  convolution: {input: activation, weight: filters, output: activation}
  dense: {input: activation, weight: activation, output: activation}
  plain: {input: activation, output: activation}

# MNN's converter makes a Relu part of the layer before it.
patterns:
  - {match: ["Relu|Clip(Conv(*, stored))", "Conv(*, stored)"], configs: convolution}
  - {match: ["Relu|Clip(Gemm(*, stored))", "Gemm(*, stored)"], configs: dense}
  - {match: [Relu|Clip(Add), Add], configs: plain}
