version: 1
name: snpe_int8
id: 302
description: Qualcomm SNPE
checked: tool
extends: qnn_dsp_int8
