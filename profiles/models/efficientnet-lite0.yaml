timm: efficientnet_lite0.ra_in1k
size: 224
licence: Apache-2.0
studies: [A, B]
