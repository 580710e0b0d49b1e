"""The optimisers, each with the learning rate that suits it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from edge.workshop.speed import fast_dtype


class Adam(torch.optim.Adam):
    """Fused, over views in memory order: the fused step copies weights that are channels last."""

    def __init__(self, groups: list[dict[str, Any]], lr: float):
        (group,) = groups
        self._views = {weight: _in_memory_order(weight.detach()) for weight in group["params"]}
        super().__init__([group | {"params": list(self._views.values())}], lr, fused=True)

    def step(self) -> None:
        for weight, view in self._views.items():
            view.grad = None if weight.grad is None else _in_memory_order(weight.grad)
        super().step()

    def zero_grad(self, set_to_none: bool = True) -> None:
        for weight, view in self._views.items():
            weight.grad = view.grad = None


def _in_memory_order(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1) if weight.ndim == 4 else weight


RATES = {"adam": 1e-3, "adagrad": 1e-2, "rmsprop": 1e-3, "adadelta": 1.0, "muon": 1.2e-2}
_KINDS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": Adam,
    "adagrad": torch.optim.Adagrad,
    "rmsprop": torch.optim.RMSprop,
    "adadelta": torch.optim.Adadelta,
}

MOMENTUM, WEIGHT_DECAY = 0.9, 0.1
ADAM_STEP_RMS = 0.2  # Muon's steps are scaled to this, so that one rate serves both
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 5
NARROWEST_MATRIX = 16  # leaves depthwise filters and small heads to Adam
BLOCK_ROWS = 128  # the work grows with the rows that are made orthogonal to each other


def optimizers_for(
    name: str, parameters: Iterable[nn.Parameter], rate: float
) -> list[torch.optim.Optimizer]:
    """Between them they step each parameter once. Each group keeps `rate` as its `peak_lr`."""
    shares: dict[Callable[..., torch.optim.Optimizer], list[nn.Parameter]] = defaultdict(list)
    for parameter in parameters:
        if name == "muon":
            shares[Muon if _is_matrix(parameter) else Adam].append(parameter)
        else:
            shares[_KINDS[name]].append(parameter)
    return [kind([{"params": share, "peak_lr": rate}], lr=rate) for kind, share in shares.items()]


def _is_matrix(weight: Tensor) -> bool:
    is_layer = weight.ndim in (2, 4) and weight.shape[1] > 1
    return is_layer and min(weight.flatten(1).shape) >= NARROWEST_MATRIX


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal (Jordan et al., 2024). PyTorch's own takes no convolutions."""

    def __init__(self, groups: list[dict[str, Any]], lr: float):
        super().__init__(groups, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                steps = orthogonal(torch.stack([self._direction(weight) for weight in weights]))
                for weight, step in zip(weights, steps, strict=True):
                    weight.mul_(1 - group["lr"] * WEIGHT_DECAY)
                    matrix = _in_memory_order(weight)
                    matrix.sub_(step.view(matrix.shape), alpha=group["lr"] * ADAM_STEP_RMS)

    def _direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        gradient = _in_memory_order(weight.grad).flatten(1)
        if not (state := self.state[weight]):
            state["momentum"] = torch.zeros_like(gradient)
        momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        return gradient.lerp(momentum, MOMENTUM).to(fast_dtype(weight.device))


def orthogonal(matrices: Tensor) -> Tensor:
    """A stack of matrices, each block's singular values levelled and its entries' RMS near 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if is_tall else matrices
    _, rows, columns = wide.shape
    block_rows = next(n for n in range(min(rows, BLOCK_ROWS), 0, -1) if rows % n == 0)
    blocks = wide.reshape(-1, block_rows if block_rows >= NARROWEST_MATRIX else rows, columns)
    blocks = blocks / blocks.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = blocks @ blocks.mT
        blocks = blocks.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), blocks, beta=a)
    wide = blocks.reshape(wide.shape) * math.sqrt(columns)
    return (wide.mT if is_tall else wide).contiguous()
