timm: tf_efficientnet_b3.aa_in1k
size: 300
licence: Apache-2.0
studies: [C]
