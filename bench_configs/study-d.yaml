# A vision transformer, pretrained or not, augmented or not.
#   edge model train study-d --data PHOTOS --runtime litert --no-int8
#   edge run study-d --data OTHER_PHOTOS
# The study's own networks are vit-b16 and vit-l16, at --size 224.
train:
  seeds: 3
  every_arm:
    network: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    size: 96
    max_photos: 1500
    epochs: 6
    fine_tune: true
    learning_rate: 0.0001
  arms:
    pretrained-augmented: {augment: true}
    pretrained: {}
    scratch-augmented: {untrained: true, augment: true}
    scratch: {untrained: true}
