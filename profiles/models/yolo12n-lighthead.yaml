yolo:
  config: yolo12n.yaml
  head: linear
size: 224
licence: AGPL-3.0
studies: [A]
