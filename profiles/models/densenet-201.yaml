timm: densenet201.tv_in1k
size: 224
licence: Apache-2.0
studies: [D]
