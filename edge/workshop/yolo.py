"""YOLO detectors as classifiers, assembled from ultralytics' modules (AGPL-3.0)."""

from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from ultralytics.nn.modules import Conv, DWConv
from ultralytics.nn.modules.block import AAttn, ABlock
from ultralytics.nn.tasks import parse_model, yaml_model_load

from edge.config.bundle import Yolo

COCO_CLASSES = 80
STRIDE_16_LAYER = 6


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
        for layer in self.modules():
            if type(layer) is AAttn:
                layer.__class__ = _AreaAttention
            if type(layer) is ABlock:  # as the identity at first, a deep stack learns sooner
                for last in (layer.attn.proj, layer.mlp[-1]):
                    nn.init.zeros_(last.bn.weight)
        self.backbone_stages = [f"layers.{STRIDE_16_LAYER}", f"layers.{backbone_length - 1}"]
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
                layers.set_submodule(name, _LightConv(conv))


class _LightConv(nn.Sequential):
    """Ultralytics' LightConv is these two layers, but it cannot take a stride."""

    def __init__(self, standard: nn.Conv2d):
        width, side, stride = standard.out_channels, standard.kernel_size[0], standard.stride[0]
        super().__init__(
            Conv(standard.in_channels, width, 1, act=False),
            DWConv(width, width, side, stride, act=nn.ReLU()),
        )

    def forward(self, maps: Tensor) -> Tensor:
        """Nothing bends between the two, so they learn as one convolution, which is quicker.

        The norm between them keeps its statistics: the one after them undoes any scale.
        """
        point, depth = list[Any](self)
        if not self.training or parametrize.is_parametrized(point.conv):  # --qat rounds between
            return cast(Tensor, depth(point(maps)))
        gain = point.bn.weight * (point.bn.running_var + point.bn.eps).rsqrt()
        shift = point.bn.bias - gain * point.bn.running_mean
        filters, steps = depth.conv.weight, (depth.conv.stride, depth.conv.padding)
        weight = filters * point.conv.weight * gain.view(-1, 1, 1, 1)
        inside = maps.new_ones(1, 1, *maps.shape[2:])  # the padding gets no shift
        shifts = functional.conv2d(inside, filters * shift.view(-1, 1, 1, 1), None, *steps)
        maps = functional.conv2d(maps, weight, None, *steps)
        return cast(Tensor, depth.act(depth.bn(maps.add_(shifts))))


class _AreaAttention(AAttn):
    """While it learns, channels stay last. A change of layout slows every layer around it."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        batch, _, height, width = x.shape
        tokens = self.qkv(x).permute(0, 2, 3, 1)
        tokens = tokens.reshape(batch * self.area, -1, self.num_heads, 3, self.head_dim)
        query, key, value = tokens.transpose(1, 2).unbind(3)
        with torch.autocast(x.device.type, enabled=False):  # small products are quicker in float
            shares = (query.float() @ key.float().mT * self.head_dim**-0.5).softmax(-1)
            attended = (shares @ value.float()).to(value.dtype)
        attended, value = (
            each.transpose(1, 2).reshape(batch, height, width, -1).contiguous().permute(0, 3, 1, 2)
            for each in (attended, value)
        )
        return cast(Tensor, self.proj(attended + self.pe(value)))
