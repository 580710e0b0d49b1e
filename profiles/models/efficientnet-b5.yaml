timm: tf_efficientnet_b5.aa_in1k
size: 456
licence: Apache-2.0
studies: [C]
