timm: tf_efficientnet_b4.aa_in1k
size: 380
licence: Apache-2.0
studies: [C]
