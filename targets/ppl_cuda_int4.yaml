version: 1
name: ppl_cuda_int4
id: 202
description: OpenPPL on CUDA, int4
checked: documentation
definition: ours
extends: ppl_cuda_int8
export: qdq

formats:
  activation: {type: int4, symmetric: true}
  weight: {type: int4, symmetric: true, per: channel}
