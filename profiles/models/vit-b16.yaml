timm: vit_base_patch16_224.augreg2_in21k_ft_in1k
size: 224
licence: Apache-2.0
studies: [D]
