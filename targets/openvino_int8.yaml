version: 1
name: openvino_int8
id: 103
description: Intel OpenVINO
checked: runtime
extends: trt_int8
export: openvino

formats:
  # Without safe pairs, OpenVINO overflows on x86 processors that lack VNNI.
  weight: {type: int8, range: [-127, 127], symmetric: true, per: channel, safe_pairs: true}
