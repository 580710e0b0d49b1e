# ViT-B/16 beside CNNs, all frozen. A small ViT then learns, pretrained or not, augmented or not.
#   edge model train study-d --data PHOTOS --runtime onnxruntime
#   edge run study-d --data OTHER_PHOTOS
# The study also has the zoo's vit-l16, resnet-152 and densenet-169.
train:
  seeds: 1
  every_arm: {max_photos: 1000}
  arms:
    vit-b16: {network: vit-b16}
    resnet-50: {network: resnet-50}
    densenet-201: {network: densenet-201}
    inception-v3: {network: inception-v3}
    mobilenet-v2: {network: mobilenet-v2}
    tiny-pretrained: &tiny
      network: vit_tiny_patch16_224.augreg_in21k_ft_in1k
      size: 96
      epochs: 15
      fine_tune: true
      learning_rate: 0.0001
    tiny-pretrained-augmented: {<<: *tiny, augment: true}
    tiny-scratch: &scratch {<<: *tiny, untrained: true, optimizer: muon, learning_rate: 0.004}
    tiny-scratch-augmented: {<<: *scratch, augment: true}
