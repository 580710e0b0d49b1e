"""What the training loop is fed: photos, or the features that a frozen body gives for them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from edge.workshop.augment import WHOLE_VIEW, Pixels, View, augment
from edge.workshop.network import Card, Network
from edge.workshop.photos import Photos, read_pixels, take
from edge.workshop.progress import counted

GPU_READERS = 4
INFERENCE_BATCH = 8


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class Augmenting(NamedTuple):
    seed: tuple[int, int]
    strong: bool


class _Pictures(Dataset[tuple[Pixels, View]]):
    def __init__(self, photos: Photos, card: Card, augmenting: Augmenting | None):
        self._paths, self._model, self._augmenting = photos.paths, card.view(), augmenting

    def __getitem__(self, position: int) -> tuple[Pixels, View]:
        pixels = read_pixels(self._paths[position], self._model)
        if not self._augmenting:
            return pixels, WHOLE_VIEW
        seed, strong = self._augmenting
        return augment(pixels, np.random.default_rng([*seed, position]), strong)

    def __len__(self) -> int:
        return len(self._paths)


def viewed_batches(
    photos: Photos, card: Card, batches: Sequence[Sequence[int]], augmenting: Augmenting | None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Pixels, and the view of its photo that each picture gives."""
    device = best_device()
    loader = DataLoader(
        _Pictures(photos, card, augmenting),
        batch_sampler=[list(batch) for batch in batches],
        num_workers=0 if device.type == "cpu" else GPU_READERS,
    )
    return ((pixels.to(device).float(), views.to(device)) for pixels, views in loader)


def pixel_batches(photos: Photos, card: Card, batches: Sequence[Sequence[int]]) -> Iterator[Tensor]:
    return (pixels for pixels, _ in viewed_batches(photos, card, batches, None))


def in_batches(count: int, size: int) -> list[list[int]]:
    """Nearly equal batches of positions. None is left with one, which batch norm cannot take."""
    parts = max(min(-(-count // size), count // 2), 1)
    return [part.tolist() for part in np.array_split(np.arange(count), parts)]


@torch.no_grad()
def logits_for(network: Network, photos: Photos, description: str = "Scoring") -> Tensor:
    network.to(best_device()).eval()
    batches = in_batches(len(photos.files), INFERENCE_BATCH)
    pixels = counted(pixel_batches(photos, network.card, batches), description, len(batches))
    return torch.cat([network(batch) for batch in pixels])


class Features:
    """What a frozen network's head receives for each photo, worked out once."""

    def __init__(self) -> None:
        self._known: dict[Path, Tensor] = {}

    def of(self, network: Network, photos: Photos) -> Tensor:
        paths = photos.paths
        new = take(photos, (index for index, path in enumerate(paths) if path not in self._known))
        if new.files:
            seen: list[Tensor] = []
            head = network.core.get_classifier()
            with head.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0].clone())):
                logits_for(network, new, "Features")
            self._known.update(zip(new.paths, seen, strict=True))
        return torch.stack([self._known[path] for path in paths])
