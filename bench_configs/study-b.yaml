# Do FLOPs predict what a mobile network costs? Three frozen networks with new heads.
#   edge model train study-b --data PHOTOS --runtime onnxruntime
#   edge run study-b --data OTHER_PHOTOS
train:
  seeds: 1
  every_arm: {max_photos: 1000}
  arms:
    mobilenet-v2: {network: mobilenet-v2}
    efficientnet-lite0: {network: efficientnet-lite0}
    resnet-50: {network: resnet-50}
