version: 1
name: ppl_cuda_fp16
id: 203
description: OpenPPL on CUDA, float16
checked: documentation
definition: ours
extends: ppl_cuda_int8
export: qdq

formats:
  activation: {type: float16}
  weight: {type: float16}
  bias: {type: float32}
