"""The one kind of PyTorch module that the workshop trains, prunes and exports."""

from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from msgspec import Struct
from msgspec.structs import replace
from torch import Tensor, nn

from edge.records.model import BLANK_MODEL, Model, Resize
from edge.workshop.recipe import Design

CHECKPOINT_FILE = "network.safetensors"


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
        return replace(
            BLANK_MODEL,
            input=replace(BLANK_MODEL.input, height=self.size, width=self.size),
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
        logits: Tensor = self.core(self.normalised(pixels))
        return logits

    def normalised(self, pixels: Tensor) -> Tensor:
        rows, offset, gain = pixels.flatten(2), self.offset, self.gain
        if rows.shape[2] < len(offset):  # early epochs may have smaller pictures
            offset, gain = offset[: rows.shape[2]], gain[: rows.shape[2]]
        rows = (rows + offset) * gain
        return rows.reshape(pixels.shape).permute(0, 3, 1, 2)

    def example(self) -> Tensor:
        return torch.zeros(1, self.card.size, self.card.size, 3, device=self.gain.device)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def save(self, folder: Path) -> None:
        state = {key: value.cpu().contiguous() for key, value in self.state_dict().items()}
        card = msgspec.json.encode(self.card).decode()
        # save_file would make it readable by its owner alone.
        (folder / CHECKPOINT_FILE).write_bytes(safetensors.torch.save(state, {"card": card}))
