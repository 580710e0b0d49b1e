"""PyTorch weights on disk: a bundle's own, and those that a user brings."""

from pathlib import Path

import msgspec
import safetensors.torch
import timm
import torch
from torch import Tensor, nn

from edge.errors import InputError
from edge.workshop.network import Card, Network

CHECKPOINT_FILE = "network.safetensors"


def write(network: Network, folder: Path) -> None:
    state = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    card = msgspec.json.encode(network.card).decode()
    # save_file would make it readable by its owner alone.
    (folder / CHECKPOINT_FILE).write_bytes(safetensors.torch.save(state, {"card": card}))


def read(folder: Path) -> tuple[Card, dict[str, Tensor]]:
    path = folder / CHECKPOINT_FILE
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = msgspec.json.decode((file.metadata() or {})["card"], type=Card)
        return card, safetensors.torch.load_file(path)
    except (OSError, KeyError, msgspec.MsgspecError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{folder} has no usable {CHECKPOINT_FILE}. Name a bundle that `edge model build`, "
            "`train` or `prune` made without --no-checkpoint."
        ) from error


def restore(network: Network, state: dict[str, Tensor]) -> None:
    """Loads `state`, whose layers are narrower than the network's if it was pruned."""
    for key, tensor in network.state_dict(keep_vars=True).items():
        tensor.data = state[key]
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            if layer.groups == layer.out_channels > 1:
                layer.groups = layer.weight.shape[0]
            layer.out_channels = layer.weight.shape[0]
            layer.in_channels = layer.weight.shape[1] * layer.groups
        elif isinstance(layer, nn.BatchNorm2d):
            layer.num_features = len(layer.weight)
        elif isinstance(layer, nn.Linear):
            layer.out_features, layer.in_features = layer.weight.shape


def find(place: Path, names: list[str]) -> Path:
    """`place` itself, or the file for a network of one of these names in that folder."""
    stems = [*names, *(f"{name}/model" for name in names), "model"]
    files = (
        place / (stem + suffix) for stem in stems for suffix in (".safetensors", ".pth", ".pt")
    )
    if found := next((path for path in (place, *files) if path.is_file()), None):
        return found
    raise InputError(
        f"found no weights at {place}. Give a checkpoint, or a folder with {names[0]}.safetensors."
    )


def class_count(file: Path, classifier: object) -> int:
    try:
        with torch.no_grad():
            return len(timm.models.load_state_dict(str(file))[f"{classifier}.weight"])
    except Exception as error:  # each checkpoint format has its own
        raise InputError(
            f"{file} is not this network's state_dict, which has a tensor {classifier}.weight. "
            "Save it with torch.save(model.state_dict(), FILE), or name the network that it fits."
        ) from error
