# The rules of host_int8 were made for ONNX Runtime's integer kernels.
version: 1
name: onnxruntime
description: ONNX Runtime's CPU provider, on x86 and Arm
checked: runtime
extends: host_int8
