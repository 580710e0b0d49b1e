"""What the training loop is fed: photos, augmented or not, or a frozen body's features."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from edge.photos import Photos, read_pixels
from edge.progress import counted
from edge.workshop.network import Card, Network
from edge.workshop.recipe import Recipe
from edge.workshop.speed import fast_precision, weights_channels_last

KEPT_BYTES = 2 * 2**30
SPARE_DETAIL = 1.5  # so that a close-up is as sharp as the photos that it will be judged on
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
HARSH_SHARE = 0.85  # of the epochs: the last ones see pictures that are more like the photos
CUTMIX_CHANCE, PASTED_SIDES = 0.5, (0.35, 0.85)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


class Batch(NamedTuple):
    chosen: list[int]  # positions in the set
    pixels: Tensor
    views: Tensor  # of its photo, that each picture gives
    pasted: Tensor | None = None  # height × width: 1 where a picture shows the one before it

    def mixed(self, wanted: Tensor) -> Tensor:
        """A vector or a map for each photo, with its neighbour's as far as that is pasted in."""
        if self.pasted is None:
            return wanted
        side = wanted.shape[1] if wanted.ndim == 4 else 1
        shares = functional.adaptive_avg_pool2d(self.pasted[None], side)[0]
        shares = shares[..., None] if wanted.ndim == 4 else shares
        return wanted.lerp(wanted.roll(1, 0), shares.to(wanted))


class Pictures:
    """A set's photos as a network sees them. Each is decoded once, while memory allows."""

    def __init__(self, photos: Photos, card: Card, recipe: Recipe | None = None):
        self._paths, self._size = photos.paths, card.size
        self._recipe = recipe if recipe and recipe.augmented else None
        kept_size = round(card.size * SPARE_DETAIL) if self._recipe else card.size
        self._model = replace(card, size=kept_size).view()
        self._room = KEPT_BYTES // (3 * kept_size**2)
        self._kept: dict[int, Pixels] = {}

    def batches(self, batches: list[list[int]], epoch: int = 0) -> Iterator[Batch]:
        for step, chosen in enumerate(batches):
            photos = list(map(self._read, chosen))
            if not (recipe := self._recipe):
                yield Batch(chosen, _on_device(photos), _on_device([WHOLE_VIEW] * len(chosen)))
                continue
            rng = np.random.default_rng([recipe.seed, epoch, step])
            harsh = epoch < HARSH_SHARE * recipe.epoch_count
            strong, cutmix = harsh and recipe.strong_augment, harsh and recipe.cutmix
            made = [augment(photo, self._size, rng, strong) for photo in photos]
            batch = Batch(chosen, *map(_on_device, zip(*made, strict=True)))
            yield _cutmix(batch, rng) if cutmix and rng.random() < CUTMIX_CHANCE else batch

    def _read(self, index: int) -> Pixels:
        if index in self._kept:
            return self._kept[index]
        pixels = read_pixels(self._paths[index], self._model)
        if len(self._kept) < self._room:
            self._kept[index] = pixels
        return pixels


def _on_device(arrays: Sequence[NDArray[Any]]) -> Tensor:
    return torch.from_numpy(np.stack(arrays)).to(best_device()).float()


def _cutmix(batch: Batch, rng: np.random.Generator) -> Batch:
    pasted = batch.pixels.new_zeros(batch.pixels.shape[1:3])
    rows, columns = _box(len(pasted), PASTED_SIDES, rng)
    pasted[rows, columns] = 1
    batch.pixels[:, rows, columns] = batch.pixels[:, rows, columns].roll(1, 0)
    return batch._replace(pasted=pasted)


def _box(size: int, shares: tuple[float, float], rng: np.random.Generator) -> tuple[slice, slice]:
    height, width = (size * rng.uniform(*shares, 2)).astype(int)
    top, left = rng.integers((size - height + 1, size - width + 1))
    return slice(top, top + height), slice(left, left + width)


def inference_batches(photos: Photos, card: Card, description: str) -> Iterator[Tensor]:
    model = card.view()
    for batch in counted(in_batches(len(photos.files), INFERENCE_BATCH), description):
        yield _on_device([read_pixels(path, model) for path in photos.only(batch).paths])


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
        new = photos.only(index for index, path in enumerate(paths) if path not in self._known)
        if new.files:
            seen: list[Tensor] = []
            head = network.core.get_classifier()
            weights_channels_last(network.eval())
            with (
                head.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0].clone())),
                fast_precision(network, best_device()),
            ):
                logits_for(network, new, "Features")
            self._known.update(zip(new.paths, seen, strict=True))
        return torch.stack([self._known[path] for path in paths]).float()


def augment(
    pixels: Pixels, size: int, rng: np.random.Generator, strong: bool
) -> tuple[Pixels, View]:
    """Random flips, rotation, scaling and colour jitter; when strong, erasing and other hues."""
    angle = rng.uniform(-MAX_DEGREES, MAX_DEGREES)
    scale = rng.uniform(*(STRONG_SCALES if strong else SCALES))
    reach = MAX_SHIFT + max(scale - SCALES[1], 0) / 2  # a close-up has more room to move
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), angle, scale)
    warp = turn + np.c_[np.zeros((2, 2)), size * rng.uniform(-reach, reach, 2)]
    if rng.random() < 0.5:
        warp = warp @ np.array([[-1, 0, size - 1], [0, 1, 0], [0, 0, 1]])
    shrink = size / len(pixels)
    edge = (shrink - 1) / 2  # a pixel's coordinates are those of its centre
    from_photo = warp @ np.array([[shrink, 0, edge], [0, shrink, edge], [0, 0, 1]])
    moved = cv2.warpAffine(pixels, from_photo, (size, size), borderMode=cv2.BORDER_REFLECT)
    colours = _colour_jitter(rng)
    if strong and rng.random() < SWAP_CHANCE:
        colours = rng.permutation(colours)
    picture = np.asarray(cv2.transform(moved, colours), np.uint8)
    if strong and rng.random() < ERASE_CHANCE:
        picture[_box(size, ERASED_SIDES, rng)] = rng.integers(256, size=3)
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
