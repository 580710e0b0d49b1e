"""What the training loop is fed: photos, augmented or not, or a frozen body's features."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from edge.photos import Photos, read_pixels, take
from edge.progress import counted
from edge.workshop.network import Card, Network
from edge.workshop.recipe import Recipe

GPU_READERS = 4
INFERENCE_BATCH = 8

Pixels = NDArray[np.uint8]
View = NDArray[np.float32]  # 2 × 3: from the new picture to the photo, each spanning -1 to 1

WHOLE_VIEW = np.eye(2, 3, dtype=np.float32)
MAX_DEGREES = 15
SCALES, STRONG_SCALES = (0.85, 1.25), (0.75, 1.6)
MAX_SHIFT = 0.06
JITTER = 0.25
SWAP_CHANCE, ERASE_CHANCE = 0.3, 0.5
ERASED_SIDES = (0.15, 0.45)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class _Pictures(Dataset[tuple[Pixels, View]]):
    def __init__(self, photos: Photos, card: Card, recipe: Recipe | None, epoch: int):
        self._paths, self._model = photos.paths, card.view()
        self._recipe, self._epoch = recipe, epoch

    def __getitem__(self, position: int) -> tuple[Pixels, View]:
        pixels, recipe = read_pixels(self._paths[position], self._model), self._recipe
        if not (recipe and recipe.augmented):
            return pixels, WHOLE_VIEW
        rng = np.random.default_rng([recipe.seed, self._epoch, position])
        return augment(pixels, rng, recipe.strong_augment)


def viewed_batches(
    photos: Photos, card: Card, size: int, recipe: Recipe | None = None, epoch: int = 0
) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Positions in `photos`, their pixels, and the view of its photo that each picture gives."""
    device, batches = best_device(), in_batches(len(photos.files), size)
    loader = DataLoader(
        _Pictures(photos, card, recipe, epoch),
        batch_sampler=batches,
        num_workers=0 if device.type == "cpu" else GPU_READERS,
    )
    for batch, (pixels, views) in zip(batches, loader, strict=True):
        yield batch, pixels.to(device).float(), views.to(device)


def inference_batches(photos: Photos, card: Card, description: str) -> Iterator[Tensor]:
    count = len(in_batches(len(photos.files), INFERENCE_BATCH))
    batches = counted(viewed_batches(photos, card, INFERENCE_BATCH), description, count)
    return (pixels for _, pixels, _ in batches)


def in_batches(count: int, size: int) -> list[list[int]]:
    """Nearly equal batches of positions. None is left with one, which batch norm cannot take."""
    parts = max(min(-(-count // size), count // 2), 1)
    return [part.tolist() for part in np.array_split(np.arange(count), parts)]


@torch.no_grad()
def logits_for(network: Network, photos: Photos, description: str = "Scoring") -> Tensor:
    network.to(best_device()).eval()
    batches = inference_batches(photos, network.card, description)
    return torch.cat([network(pixels) for pixels in batches])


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


def augment(pixels: Pixels, rng: np.random.Generator, strong: bool) -> tuple[Pixels, View]:
    """Random flips, rotation, scaling and colour jitter; when strong, erasing and other hues."""
    size = len(pixels)
    angle = rng.uniform(-MAX_DEGREES, MAX_DEGREES)
    scale = rng.uniform(*(STRONG_SCALES if strong else SCALES))
    reach = MAX_SHIFT + max(scale - SCALES[1], 0) / 2  # a close-up has more room to move
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), angle, scale)
    warp = turn + np.c_[np.zeros((2, 2)), size * rng.uniform(-reach, reach, 2)]
    if rng.random() < 0.5:
        warp = warp @ np.array([[-1, 0, size - 1], [0, 1, 0], [0, 0, 1]])
    moved = cv2.warpAffine(pixels, warp, (size, size), borderMode=cv2.BORDER_REFLECT)
    colours = _colour_jitter(rng)
    if strong and rng.random() < SWAP_CHANCE:
        colours = rng.permutation(colours)
    picture = np.asarray(cv2.transform(moved, colours), np.uint8)
    if strong and rng.random() < ERASE_CHANCE:
        sides = (size * rng.uniform(*ERASED_SIDES, 2)).astype(int)
        top, left = rng.integers(size - sides)
        picture[top : top + sides[0], left : left + sides[1]] = rng.integers(256, size=3)
    return picture, _view(np.asarray(cv2.invertAffineTransform(warp), float), size)


def _colour_jitter(rng: np.random.Generator) -> NDArray[np.float64]:
    """Brightness, contrast and saturation as one affine map of RGB."""
    brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    return np.asarray(brightness * np.c_[contrast * mix, np.full(3, 128 * (1 - contrast))])


def _view(to_photo: NDArray[np.float64], size: int) -> View:
    centre = (size - 1) / 2
    shift = (to_photo @ [centre, centre, 1] - centre) / (size / 2)
    return np.asarray(np.c_[to_photo[:, :2], shift], np.float32)
