# EfficientNet's scaling curve: accuracy against cost, with frozen networks and new heads.
#   edge model train study-c --data PHOTOS --runtime litert --no-int8
#   edge run study-c --data OTHER_PHOTOS
# Add efficientnet-b1, and efficientnet-b4 to efficientnet-b7, for the whole curve.
train:
  seeds: 3
  every_arm: {max_photos: 1500}
  arms:
    efficientnet-b0: {network: efficientnet-b0}
    efficientnet-b2: {network: efficientnet-b2}
    efficientnet-b3: {network: efficientnet-b3}
