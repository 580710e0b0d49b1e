timm: tf_efficientnet_b2.aa_in1k
size: 260
licence: Apache-2.0
studies: [C]
