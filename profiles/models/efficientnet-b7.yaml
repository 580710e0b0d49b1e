timm: tf_efficientnet_b7.aa_in1k
size: 600
licence: Apache-2.0
studies: [C]
