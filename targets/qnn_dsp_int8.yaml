version: 1
name: qnn_dsp_int8
id: 304
description: Qualcomm QNN on the DSP
checked: tool
extends: ppl_dsp_int8
export: encodings

formats:
  probability: {type: uint8, max_scale: 0.003921569}

configs:
  probability: {input: activation, output: probability}

patterns:
  - {match: Sigmoid|Softmax, configs: probability}
