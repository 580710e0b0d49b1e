timm: efficientnet_b0.ra_in1k
size: 224
licence: Apache-2.0
studies: [C]
