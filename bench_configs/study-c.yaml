# EfficientNet's scaling curve: accuracy against cost, with frozen networks and new heads.
#   edge model train study-c --data PHOTOS --runtime onnxruntime
#   edge run study-c --data OTHER_PHOTOS
# For the rest of the curve, add the zoo's efficientnet-b5 to efficientnet-b7.
train:
  seeds: 1
  every_arm: {max_photos: 1000}
  arms:
    efficientnet-b0: {network: efficientnet-b0}
    efficientnet-b1: {network: efficientnet_b1.ra4_e3600_r240_in1k, size: 240}
    efficientnet-b2: {network: efficientnet_b2.ra_in1k, size: 260}
    efficientnet-b3: {network: efficientnet_b3.ra2_in1k, size: 300}
    efficientnet-b4: {network: efficientnet_b4.ra2_in1k, size: 380}
