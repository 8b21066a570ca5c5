version: 1
name: t
extends: target.yaml
