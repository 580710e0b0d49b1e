"""The one kind of PyTorch module that the workshop trains, prunes and exports."""

from typing import Any

import torch
from msgspec import Struct
from torch import Tensor, nn

from edge.records.model import InputSpec, Model, Resize
from edge.workshop.recipe import Design


class Card(Struct, frozen=True, kw_only=True):
    """All that is known about a network but its weights."""

    design: Design
    size: int
    mean: tuple[float, ...]  # on 0-1 pixels, as timm gives them
    std: tuple[float, ...]
    resize: Resize = "stretch"
    crop_fraction: float = 1.0
    class_count: int
    labels: list[str] | None = None
    classes: dict[str, list[str]] = {}
    licence: str
    origin: str
    untrained: bool = False

    def view(self) -> Model:
        """The profiler's record of this network, as far as it is needed to resize a photo."""
        size = self.size
        shape = (1, size, size, 3)
        return Model(
            name="",
            family="",
            file="",
            sha256="",
            size_bytes=0,
            runtime="litert",
            precision="fp32",
            input=InputSpec(
                shape=shape, layout="nhwc", height=size, width=size, channels=3, dtype="float32"
            ),
            output_kind="logits",
            class_count=self.class_count,
            resize=self.resize,
            crop_fraction=self.crop_fraction,
        )


class Network(nn.Module):
    """Pixels (batch, height, width, RGB) on 0-255 in, logits out."""

    offset: Tensor
    gain: Tensor

    def __init__(self, card: Card, core: Any):
        super().__init__()
        self.card = card
        self.core = core  # a module with timm's interface
        # A whole row's worth: the runtimes are slow to broadcast over three channels.
        mean, std = (255 * torch.tensor(each).repeat(card.size) for each in (card.mean, card.std))
        self.register_buffer("offset", -mean, persistent=False)
        self.register_buffer("gain", 1 / std, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        rows = (pixels.flatten(2) + self.offset) * self.gain
        logits: Tensor = self.core(rows.reshape(pixels.shape).permute(0, 3, 1, 2))
        return logits

    def example(self) -> Tensor:
        return torch.zeros(1, self.card.size, self.card.size, 3, device=self.gain.device)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())
