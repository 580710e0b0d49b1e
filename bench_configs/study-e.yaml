# Four optimisers fit a new head on a frozen network.
#   edge model train study-e --data PHOTOS --runtime litert --no-int8
#   edge run study-e --data OTHER_PHOTOS
# The study's own network is vgg-16, whose twelve bundles take 6.5 GB for each runtime.
train:
  seeds: 3
  every_arm: {network: resnet-18, max_photos: 1500, schedule: step}
  arms:
    adam: {optimizer: adam}
    adagrad: {optimizer: adagrad}
    rmsprop: {optimizer: rmsprop}
    adadelta: {optimizer: adadelta}
