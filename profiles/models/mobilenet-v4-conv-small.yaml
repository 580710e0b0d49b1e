timm: mobilenetv4_conv_small.e2400_r224_in1k
size: 224
licence: Apache-2.0
studies: [A]
