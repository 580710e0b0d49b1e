"""Quicker ways to the same results while a network learns."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
KEPT_BYTES = 2**30


def reuse_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and every step then faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, KEPT_BYTES)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it."""
    if device.type == "cuda":
        supported = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        supported = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if supported else torch.float32


def weights_channels_last(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)


@contextlib.contextmanager
def fast_precision(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Runs a forward pass in the device's fast type."""
    halved = fast_dtype(device) == torch.bfloat16
    with torch.autocast(device.type, torch.bfloat16, halved), contextlib.ExitStack() as undo:
        for layer in network.modules():
            if device.type == "cpu" and layer.training and _is_plain_depthwise(layer):
                vars(layer)["forward"] = partial(_depthwise, layer)
                undo.callback(vars(layer).pop, "forward")
        yield


def _is_plain_depthwise(layer: nn.Module) -> bool:
    return (
        isinstance(layer, nn.Conv2d)
        and type(layer).forward is nn.Conv2d.forward
        and layer.groups > 1
        and (layer.dilation, layer.padding_mode) == ((1, 1), "zeros")
    )


def _depthwise(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    """On a CPU, most depthwise convolutions' gradients take 3 to 70 times as long in bfloat16."""
    side, padding, weight = max(maps.shape[2:]), layer.padding, layer.weight
    if isinstance(padding, str) or (layer.stride[0] == 1 and max(layer.kernel_size) <= 3 <= side):
        return nn.Conv2d.forward(layer, maps)
    if (idle := min(padding) - (side - 1)) > 0:  # the filter's rim meets nothing but padding
        weight, padding = weight[..., idle:-idle, idle:-idle], tuple(p - idle for p in padding)
    with torch.autocast("cpu", enabled=False):
        result = nn.functional.conv2d(
            maps.float(), weight, layer.bias, layer.stride, padding, groups=layer.groups
        )
    return result.to(maps.dtype)
