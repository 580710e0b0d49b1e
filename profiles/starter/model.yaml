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
origin: timm mobilenetv4_conv_small.e2400_r224_in1k, pretrained; trained on 2,762 photos
command: edge model train --data train --classes classes.yaml --test validation --fine-tune --epochs 14 --augment --balance
  both --label-smoothing 0.1 --holdout 0.1 --output starter
training:
  seconds: 705.2
  seed: 0
  curves:
  - {epoch: 1, train_loss: 1.0797, train_accuracy: 0.7125, validation_loss: 0.4631, validation_accuracy: 0.866}
  - {epoch: 2, train_loss: 0.5918, train_accuracy: 0.8921, validation_loss: 0.3127, validation_accuracy: 0.9477}
  - {epoch: 3, train_loss: 0.5184, train_accuracy: 0.9276, validation_loss: 0.2927, validation_accuracy: 0.9281}
  - {epoch: 4, train_loss: 0.4766, train_accuracy: 0.9569, validation_loss: 0.2419, validation_accuracy: 0.9379}
  - {epoch: 5, train_loss: 0.4619, train_accuracy: 0.9642, validation_loss: 0.2292, validation_accuracy: 0.9412}
  - {epoch: 6, train_loss: 0.464, train_accuracy: 0.9645, validation_loss: 0.2469, validation_accuracy: 0.9412}
  - {epoch: 7, train_loss: 0.4488, train_accuracy: 0.9739, validation_loss: 0.2127, validation_accuracy: 0.9641}
  - {epoch: 8, train_loss: 0.4348, train_accuracy: 0.9819, validation_loss: 0.1723, validation_accuracy: 0.9771}
  - {epoch: 9, train_loss: 0.4256, train_accuracy: 0.9873, validation_loss: 0.1758, validation_accuracy: 0.9739}
  - {epoch: 10, train_loss: 0.4213, train_accuracy: 0.9891, validation_loss: 0.1743, validation_accuracy: 0.9641}
  - {epoch: 11, train_loss: 0.4202, train_accuracy: 0.9899, validation_loss: 0.1601, validation_accuracy: 0.9706}
  - {epoch: 12, train_loss: 0.4165, train_accuracy: 0.9909, validation_loss: 0.1589, validation_accuracy: 0.9706}
  - {epoch: 13, train_loss: 0.4169, train_accuracy: 0.9935, validation_loss: 0.1771, validation_accuracy: 0.9641}
  - {epoch: 14, train_loss: 0.415, train_accuracy: 0.9931, validation_loss: 0.1663, validation_accuracy: 0.9673}
  study: null
  arm: null
