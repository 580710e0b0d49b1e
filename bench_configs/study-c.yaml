# EfficientNet's scaling curve: accuracy against cost, with frozen networks and new heads.
#   edge model train study-c --data PHOTOS --runtime litert --no-int8
#   edge run study-c --data OTHER_PHOTOS
# Add efficientnet-b3 to efficientnet-b7 for the whole curve.
train:
  seeds: 3
  every_arm: {max_photos: 600}
  arms:
    efficientnet-b0: {network: efficientnet-b0}
    efficientnet-b1: {network: efficientnet-b1}
    efficientnet-b2: {network: efficientnet-b2}
