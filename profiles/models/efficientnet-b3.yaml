timm: efficientnet_b3.ra2_in1k
size: 300
licence: Apache-2.0
studies: [C]
