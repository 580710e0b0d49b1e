# EfficientNet's scaling curve: accuracy against cost, with frozen networks and new heads.
#   edge model train study-c --data PHOTOS --runtime litert --no-int8
#   edge run study-c --data OTHER_PHOTOS
# For the whole curve, name the zoo's efficientnet-b0 to efficientnet-b7.
train:
  seeds: 3
  every_arm: {max_photos: 1500}
  arms:
    efficientnet-b0: {network: efficientnet-b0}
    efficientnet-b2: {network: efficientnet_b2.ra_in1k}
    efficientnet-b3: {network: efficientnet_b3.ra2_in1k}
