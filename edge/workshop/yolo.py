"""YOLO detectors as classifiers, assembled from ultralytics' modules (AGPL-3.0)."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, DWConv
from ultralytics.nn.tasks import parse_model, yaml_model_load

from edge.config.bundle import Yolo

COCO_CLASSES = 80


class YoloClassifier(nn.Module):
    """Has the part of timm's interface that the workshop uses."""

    pretrained_cfg: ClassVar = {"mean": (0.0,) * 3, "std": (1.0,) * 3, "crop_pct": 1.0}

    def __init__(self, design: Yolo, class_count: int | None):
        super().__init__()
        self.num_classes = class_count or COCO_CLASSES
        config = yaml_model_load(design.config) | {"nc": self.num_classes}
        backbone_length = len(config["backbone"])
        layers = list(parse_model(config, ch=3, verbose=False)[0])
        self._sources = [layer.f for layer in layers]
        self._detects = design.head == "detect"
        self.layers = nn.ModuleList(layers[: -1 if self._detects else backbone_length])
        if design.light_conv:
            _lighten(self.layers, backbone_length)
        # No class score depends on the box branch, so a converter would drop it anyway.
        self.head: Any = layers[-1].cv3
        if not self._detects:
            channels = layers[backbone_length - 1].cv2.conv.out_channels
            self.head = nn.Linear(channels, self.num_classes)

    def forward(self, maps: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        for layer, source in zip(self.layers, self._sources, strict=False):
            maps = layer(maps if source == -1 else [outputs[index] for index in source])
            outputs.append(maps)
        if not self._detects:
            logits: Tensor = self.head(maps.mean((2, 3)))
            return logits
        scales = zip(self.head, self._sources[-1], strict=True)
        scores = [branch(outputs[index]).flatten(2) for branch, index in scales]
        return torch.cat(scores, 2).amax(2)

    def get_classifier(self) -> Any:
        return self.head

    def reset_classifier(self, class_count: int) -> None:
        self.num_classes = class_count
        if not self._detects:
            self.head = nn.Linear(self.head.in_features, class_count)
            return
        for branch in self.head:
            branch[-1] = nn.Conv2d(branch[-1].in_channels, class_count, 1)


def _lighten(layers: nn.ModuleList, backbone_length: int) -> None:
    """Each standard convolution of the backbone becomes a 1×1 and then a depthwise one."""
    for name, layer in list(layers.named_modules()):
        if type(layer) is Conv and int(name.split(".")[0]) < backbone_length:
            conv = layer.conv
            if conv.groups == 1 and conv.kernel_size[0] > 1:
                width = conv.out_channels
                # Ultralytics' LightConv is these two, but it cannot take a stride.
                light = nn.Sequential(
                    Conv(conv.in_channels, width, 1, act=False),
                    DWConv(width, width, conv.kernel_size[0], conv.stride[0], act=nn.ReLU()),
                )
                layers.set_submodule(name, light)
