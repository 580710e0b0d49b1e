yolo:
  config: yolo12n.yaml
  head: detect
  light_conv: true
size: 224
licence: AGPL-3.0
studies: [A]
