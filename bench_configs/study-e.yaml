# Four optimisers fit a new head on a frozen VGG16. Each bundle takes 0.7 GB.
#   edge model train study-e --data PHOTOS --runtime onnxruntime --no-checkpoint
#   edge run study-e --data OTHER_PHOTOS
train:
  seeds: 1
  every_arm: {network: vgg-16, max_photos: 1000, schedule: step}
  arms:
    adam: {optimizer: adam}
    adagrad: {optimizer: adagrad}
    rmsprop: {optimizer: rmsprop}
    adadelta: {optimizer: adadelta}
