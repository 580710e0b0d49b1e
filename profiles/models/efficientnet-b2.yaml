timm: efficientnet_b2.ra_in1k
size: 260
licence: Apache-2.0
studies: [C]
