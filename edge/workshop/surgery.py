"""Changes to the layers of timm's networks."""

from typing import Any

from torch import Tensor, nn

from edge.errors import InputError

VGG_STRIDE = 32


class _Excite(nn.Module):
    """Squeeze-and-excitation that starts as the identity, so pretraining survives it."""

    def __init__(self, channels: int):
        super().__init__()
        self.reduce = nn.Conv2d(channels, max(channels // 16, 8), 1)
        self.expand = nn.Conv2d(self.reduce.out_channels, channels, 1)
        for parameter in self.expand.parameters():
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor) -> Tensor:
        gate: Tensor = self.expand(self.reduce(maps.mean((2, 3), keepdim=True)).relu())
        return maps * (2 * gate.sigmoid())


def add_squeeze_excite(core: Any) -> None:
    if hasattr(core, "patch_embed") or not getattr(core, "feature_info", None):
        raise InputError("--squeeze-excite follows the stages of a CNN. Drop it for this network.")
    for stage in core.feature_info[1:]:
        excited = nn.Sequential(core.get_submodule(stage["module"]), _Excite(stage["num_chs"]))
        core.set_submodule(stage["module"], excited)


def make_dense(core: Any, size: int) -> None:
    """timm spells VGG's dense layers as convolutions, too large for LiteRT's quantiser."""
    mlp = core.pre_logits
    if size // VGG_STRIDE != mlp.input_kernel_size:
        return
    first, second = _as_linear(mlp.fc1), _as_linear(mlp.fc2)
    as_maps = nn.Unflatten(1, (second.out_features, 1, 1))
    core.pre_logits = nn.Sequential(
        nn.Flatten(), first, mlp.act1, mlp.drop, second, mlp.act2, as_maps
    )


def _as_linear(conv: nn.Conv2d) -> nn.Linear:
    linear = nn.Linear(conv.weight[0].numel(), conv.out_channels, device="meta")
    linear.weight, linear.bias = nn.Parameter(conv.weight.flatten(1)), conv.bias
    return linear
