# Lightweight clothing classifiers, and YOLO12n's LightConv × head ablation.
#   edge model train study-a --data PHOTOS --runtime litert --no-int8
#   edge run study-a --data OTHER_PHOTOS
# The study's own budget is: --epochs 100 --size 224
train:
  seeds: 3
  every_arm:
    {size: 64, epochs: 8, untrained: true, augment: true, balance: both, schedule: step}
  arms:
    mobilenet-v4-pretrained: {network: mobilenet-v4-conv-small, untrained: false, fine_tune: true}
    mobilenet-v4: {network: mobilenet-v4-conv-small}
    mobilenet-v4-se: {network: mobilenet-v4-conv-small, squeeze_excite: true}
    mobilenet-v3-small: {network: mobilenet-v3-small}
    efficientnet-lite0: {network: efficientnet-lite0}
    resnet-18: {network: resnet-18}
    yolo11n: {network: yolo11n}
    yolo12n: {network: yolo12n}
    yolo12n-lightconv: {network: yolo12n-lightconv}
    yolo12n-lighthead: {network: yolo12n-lighthead}
    yolo12n-lc: {network: yolo12n-lc}
