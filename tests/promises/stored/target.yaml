version: 1
name: stored
id: 9001
description: A device that exists for this test
checked: documentation
definition: ours
extends: base.yaml
formats:
  activation: {type: int8, symmetric: true, power_of_two: true}
  weight: {type: int8, range: [-31, 31], symmetric: true, per: tensor}
