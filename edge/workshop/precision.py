"""Trains in bfloat16 where the hardware has it."""

import contextlib
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn


@contextlib.contextmanager
def fast_precision(network: nn.Module, device: torch.device) -> Iterator[None]:
    """For a forward pass."""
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
