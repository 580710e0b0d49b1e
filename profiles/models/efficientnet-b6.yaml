timm: tf_efficientnet_b6.aa_in1k
size: 528
licence: Apache-2.0
studies: [C]
