timm: mobilenetv2_100.ra_in1k
size: 224
licence: Apache-2.0
studies: [B, D]
