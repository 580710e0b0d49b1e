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
origin: timm mobilenetv4_conv_small.e2400_r224_in1k, pretrained; head fitted on 2,762 photos
command: edge model train --data train --classes classes.yaml --test validation --holdout 0.1 --output starter --no-checkpoint
training:
  seconds: 257.8
  seed: 0
  curves:
  - {epoch: 1, train_loss: 0.8216, train_accuracy: 0.7335, validation_loss: 0.3777, validation_accuracy: 0.8856}
  - {epoch: 2, train_loss: 0.2686, train_accuracy: 0.9222, validation_loss: 0.2114, validation_accuracy: 0.9477}
  - {epoch: 3, train_loss: 0.1733, train_accuracy: 0.9493, validation_loss: 0.1782, validation_accuracy: 0.9477}
  - {epoch: 4, train_loss: 0.1355, train_accuracy: 0.9623, validation_loss: 0.17, validation_accuracy: 0.9575}
  - {epoch: 5, train_loss: 0.1128, train_accuracy: 0.9692, validation_loss: 0.1616, validation_accuracy: 0.9575}
  - {epoch: 6, train_loss: 0.0963, train_accuracy: 0.9754, validation_loss: 0.1588, validation_accuracy: 0.9444}
  - {epoch: 7, train_loss: 0.0836, train_accuracy: 0.979, validation_loss: 0.156, validation_accuracy: 0.9477}
  - {epoch: 8, train_loss: 0.0747, train_accuracy: 0.9848, validation_loss: 0.1592, validation_accuracy: 0.9477}
  - {epoch: 9, train_loss: 0.069, train_accuracy: 0.9841, validation_loss: 0.1571, validation_accuracy: 0.9477}
  - {epoch: 10, train_loss: 0.0608, train_accuracy: 0.9891, validation_loss: 0.1586, validation_accuracy: 0.9412}
  - {epoch: 11, train_loss: 0.0556, train_accuracy: 0.9873, validation_loss: 0.1623, validation_accuracy: 0.9412}
  - {epoch: 12, train_loss: 0.0513, train_accuracy: 0.9909, validation_loss: 0.1595, validation_accuracy: 0.9379}
  - {epoch: 13, train_loss: 0.0475, train_accuracy: 0.9924, validation_loss: 0.1641, validation_accuracy: 0.9379}
  - {epoch: 14, train_loss: 0.0447, train_accuracy: 0.9917, validation_loss: 0.1628, validation_accuracy: 0.9379}
  - {epoch: 15, train_loss: 0.0423, train_accuracy: 0.9931, validation_loss: 0.1626, validation_accuracy: 0.9346}
  - {epoch: 16, train_loss: 0.0398, train_accuracy: 0.9935, validation_loss: 0.1635, validation_accuracy: 0.9379}
  - {epoch: 17, train_loss: 0.0381, train_accuracy: 0.9949, validation_loss: 0.1689, validation_accuracy: 0.9379}
  - {epoch: 18, train_loss: 0.0367, train_accuracy: 0.9946, validation_loss: 0.1691, validation_accuracy: 0.9379}
  - {epoch: 19, train_loss: 0.0349, train_accuracy: 0.9949, validation_loss: 0.1688, validation_accuracy: 0.9346}
  - {epoch: 20, train_loss: 0.0342, train_accuracy: 0.9957, validation_loss: 0.1698, validation_accuracy: 0.9379}
  - {epoch: 21, train_loss: 0.033, train_accuracy: 0.9949, validation_loss: 0.1694, validation_accuracy: 0.9346}
  - {epoch: 22, train_loss: 0.0321, train_accuracy: 0.996, validation_loss: 0.1711, validation_accuracy: 0.9379}
  - {epoch: 23, train_loss: 0.0315, train_accuracy: 0.9964, validation_loss: 0.1716, validation_accuracy: 0.9346}
  - {epoch: 24, train_loss: 0.031, train_accuracy: 0.996, validation_loss: 0.1714, validation_accuracy: 0.9346}
  - {epoch: 25, train_loss: 0.0307, train_accuracy: 0.9967, validation_loss: 0.1724, validation_accuracy: 0.9379}
  - {epoch: 26, train_loss: 0.0303, train_accuracy: 0.9971, validation_loss: 0.1721, validation_accuracy: 0.9346}
  - {epoch: 27, train_loss: 0.0301, train_accuracy: 0.9971, validation_loss: 0.172, validation_accuracy: 0.9346}
  - {epoch: 28, train_loss: 0.0299, train_accuracy: 0.9975, validation_loss: 0.172, validation_accuracy: 0.9346}
  - {epoch: 29, train_loss: 0.0298, train_accuracy: 0.9975, validation_loss: 0.1721, validation_accuracy: 0.9346}
  - {epoch: 30, train_loss: 0.0298, train_accuracy: 0.9975, validation_loss: 0.1721, validation_accuracy: 0.9346}
  study: null
  arm: null
