timm: tf_efficientnet_b1.aa_in1k
size: 240
licence: Apache-2.0
studies: [C]
