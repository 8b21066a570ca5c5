version: 1
name: openvino_int8
id: 103
description: Intel OpenVINO
checked: documentation
extends: trt_int8
export: qdq
