timm: mobilenetv3_small_100.lamb_in1k
size: 224
licence: Apache-2.0
studies: [A]
