name: starter
labels: [tops, bottoms, shoes, outerwear, accessories]
classes:
  tops: [t-shirt, shirt, longsleeve, dress]
  bottoms: [pants, shorts, skirt]
  outerwear: [outwear]
  accessories: [hat]
preprocessing: {normalize: raw, resize: stretch, crop_fraction: 1.0}
parameters: 2499429
macs: 184731968
licence: Apache-2.0
origin: timm mobilenetv4_conv_small.e2400_r224_in1k, pretrained; trained on 2,762 photos, taught by vit_small_patch14_dinov2.lvd142m;
  head fitted on 2,762 photos
command: edge model train taught --data train --classes classes.yaml --test validation --epochs 3 --augment --balance both
  --holdout 0.1 --output starter
training:
  seconds: 45.3
  seed: 0
  curves:
  - {epoch: 1, train_loss: 0.0053, train_accuracy: 0.9986, validation_loss: 0.0513, validation_accuracy: 0.9771}
  - {epoch: 2, train_loss: 0.0037, train_accuracy: 0.9989, validation_loss: 0.0494, validation_accuracy: 0.9837}
  - {epoch: 3, train_loss: 0.0045, train_accuracy: 0.9975, validation_loss: 0.0478, validation_accuracy: 0.9837}
  study: null
  arm: null
