"""Quantisation-aware training: the forward pass rounds as INT8 will, and gradients pass through."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from edge.workshop.network import Network

RANGE_MOMENTUM = 0.1
# Unlike ReLU, these are not fused into the convolution, so their input is rounded too.
_UNFUSED = ("hardswish", "silu", "swish", "gelu")


class _RoundWeights(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        step = weight.detach().abs().amax(tuple(range(1, weight.ndim)), True).clamp(1e-8) / 127
        return weight + ((weight / step).round() * step - weight).detach()


class _RoundInput(nn.Module):
    """Tracks the mean of each image's extremes, and rounds to 256 levels between them."""

    bounds: Tensor

    def __init__(self, device: torch.device):
        super().__init__()
        self.register_buffer("bounds", torch.zeros(2, device=device))

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            seen = torch.stack(values.detach().flatten(1).float().aminmax(dim=1)).mean(1)
            self.bounds.lerp_(seen, RANGE_MOMENTUM if self.bounds.any() else 1.0)
        low, high = min(self.bounds[0].item(), 0), max(self.bounds[1].item(), 1e-6)
        step = (high - low) / 255
        clipped = values.clamp(low, high)
        return clipped + ((clipped / step).round() * step - clipped).detach()


@contextlib.contextmanager
def simulated_int8(network: Network) -> Iterator[None]:
    rounders = nn.ModuleList()
    with contextlib.ExitStack() as undo:
        for layer in list(network.core.modules()):
            has_weights = isinstance(layer, nn.Conv2d | nn.Linear)
            if has_weights or type(layer).__name__.lower() in _UNFUSED:
                rounders.append(rounder := _RoundInput(network.gain.device))
                hook = layer.register_forward_pre_hook(lambda _, inputs, r=rounder: r(inputs[0]))
                undo.callback(hook.remove)
            if has_weights:
                parametrize.register_parametrization(layer, "weight", _RoundWeights())
                undo.callback(parametrize.remove_parametrizations, layer, "weight")
        network.add_module("rounders", rounders)
        undo.callback(delattr, network, "rounders")
        yield
