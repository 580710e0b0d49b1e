"""The one kind of PyTorch module that the workshop trains, prunes and exports."""

import contextlib
from collections.abc import Iterator
from functools import partial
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
        rows = (pixels.flatten(2) + self.offset) * self.gain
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


@contextlib.contextmanager
def fast_precision(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Runs a forward pass in bfloat16 where the hardware has it."""
    if device.type == "cuda":
        supported = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        supported = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(device.type, torch.bfloat16, supported), contextlib.ExitStack() as undo:
        for layer in network.modules():
            if device.type == "cpu" and _is_slow_in_bfloat16(layer):
                vars(layer)["forward"] = partial(_in_float, layer)
                undo.callback(vars(layer).pop, "forward")
        yield


def _is_slow_in_bfloat16(layer: nn.Module) -> bool:
    """On a CPU, these depthwise convolutions' gradients take 3 to 70 times as long."""
    return (
        isinstance(layer, nn.Conv2d)
        and layer.groups > 1
        and (layer.stride[0] > 1 or layer.kernel_size[0] > 3)
    )


def _in_float(layer: nn.Module, maps: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        result: Tensor = type(layer).forward(layer, maps.float())
    return result.to(maps.dtype)
