# Lightweight clothing classifiers, and YOLO12n's LightConv × head ablation.
#   edge model train study-a --data PHOTOS --runtime onnxruntime
#   edge run study-a --data OTHER_PHOTOS
# The study's own budget is: --epochs 100 --size 224
train:
  seeds: 1
  every_arm:
    untrained: true
    size: 64
    epochs: 20
    batch: 64
    optimizer: muon
    schedule: trapezoid
    augment: true
    balance: both
    teacher: vit_small_patch14_dinov2.lvd142m
    holdout: 0.1
  arms:
    yolo12n-lc: {network: yolo12n-lc, seeds: 3}
    yolo12n-lighthead: {network: yolo12n-lighthead, seeds: 3}
    yolo12n-lightconv: {network: yolo12n-lightconv, seeds: 3}
    yolo12n: {network: yolo12n, seeds: 3}
    yolo11n: {network: yolo11n}
    mobilenet-v4-pretrained: {network: mobilenet-v4-conv-small, untrained: false, fine_tune: true}
    mobilenet-v4: {network: mobilenet-v4-conv-small}
    mobilenet-v4-se: {network: mobilenet-v4-conv-small, squeeze_excite: true}
    mobilenet-v3-small: {network: mobilenet-v3-small}
    efficientnet-lite0: {network: efficientnet-lite0}
    resnet-18: {network: resnet-18}
    # The ablation again, for the study's own 100 epochs
    yolo12n-lc-long: {network: yolo12n-lc, epochs: 100}
    yolo12n-lighthead-long: {network: yolo12n-lighthead, epochs: 100}
    yolo12n-lightconv-long: {network: yolo12n-lightconv, epochs: 100}
    yolo12n-long: {network: yolo12n, epochs: 100}
