timm: vgg16.tv_in1k
size: 224
licence: BSD-3-Clause
studies: [E]
