timm: resnet18.a1_in1k
size: 224
licence: Apache-2.0
studies: [A]
