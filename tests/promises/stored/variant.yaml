# It leans on the names of a built-in target's formats and configs.
version: 1
name: variant
extends: host_int8
formats:
  weight: {type: int8, range: [-15, 15], symmetric: true, per: channel}
