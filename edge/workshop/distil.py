"""Learning from a teacher, which looks at each photo once, unaugmented."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional

from edge.errors import InputError
from edge.photos import Photos
from edge.workshop.batches import Batch, best_device, inference_batches
from edge.workshop.network import Network
from edge.workshop.networks import open_built_or_new
from edge.workshop.speed import fast_precision

SCORES_SHARE, TEMPERATURE = 0.5, 2.0
# Far above the labels' weight of 1: a few thousand labels are soon learnt by heart.
POOLED_WEIGHT, MAPS_WEIGHT = 32, 64
LARGEST_MAP_SIDE = 8
LARGEST_TEACHER_SIZE = 224  # at its own 518 pixels, DINOv2 does eight times the work


class Activations(NamedTuple):
    logits: Tensor
    pooled: Tensor  # what the classifier receives
    maps: list[Tensor]  # of the last stages, each as batch × height × width × channels


class Lessons:
    """What a teacher makes of each photo, worked out once for all of its students."""

    def __init__(self, name: str):
        self.teacher = open_built_or_new(name, LARGEST_TEACHER_SIZE).to(best_device()).eval()
        self.teacher.card = replace(self.teacher.card, resize="stretch")  # as a student sees it
        self._known: dict[Path, tuple[Tensor, ...]] = {}

    @torch.no_grad()
    def on(self, photos: Photos) -> Activations:
        """With the features centred and scaled."""
        teacher, paths = self.teacher, photos.paths
        new = photos.only(index for index, path in enumerate(paths) if path not in self._known)
        seen: list[tuple[Tensor, ...]] = []
        for pixels in inference_batches(new, teacher.card, "Teacher") if new.files else ():
            with fast_precision(teacher, pixels.device):
                logits, pooled, (*_, maps) = _activations(teacher, pixels)
            side = min(maps.shape[1], LARGEST_MAP_SIDE)
            maps = functional.adaptive_avg_pool2d(maps.movedim(3, 1), side).movedim(1, 3)
            parts = (each.to("cpu", torch.bfloat16, copy=True) for each in (logits, pooled, maps))
            seen += zip(*parts, strict=True)
        self._known.update(zip(new.paths, seen, strict=True))
        logits, pooled, maps = map(torch.stack, zip(*map(self._known.get, paths), strict=True))
        for features in (pooled, maps):
            features -= features.flatten(0, -2).mean(0)
            features /= features.std().clamp(min=1e-6)
        return Activations(logits, pooled, [maps])


class Teacher(nn.Module):
    """A student follows its scores if they share classes, and its features if the body learns.

    Its parameters are the adapters from the student's features to its own.
    """

    def __init__(self, lessons: Lessons, student: Network, photos: Photos, frozen: bool):
        super().__init__()
        self._gives_scores = lessons.teacher.card.labels == photos.classes
        self._gives_features = not frozen
        if not (self._gives_scores or self._gives_features):
            raise InputError(
                "the teacher has other classes than the photos. Add --fine-tune to follow its "
                "features, or train it with the same --data and --classes first."
            )
        self._logits, self._pooled, (self._maps,) = lessons.on(photos)
        if frozen:
            return
        with torch.no_grad():
            _, pooled, stages = _activations(student.eval(), student.example())
        self.to_pooled = nn.Linear(pooled.shape[1], self._pooled.shape[1])
        self.to_maps = nn.ModuleList(nn.Linear(m.shape[3], self._maps.shape[3]) for m in stages)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)  # random adapters would first undo pretraining

    def examine(self, student: Network, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """The student's logits, and the loss for how far its features are from the teacher's."""
        chosen, pixels, views, _ = batch
        if not self._gives_features:
            return student(pixels), 0.0
        logits, pooled, stages = _activations(student, pixels)
        wanted_pooled, whole_maps = batch.mixed(self._pooled[chosen].to(pixels)), self._maps[chosen]
        loss = POOLED_WEIGHT * functional.mse_loss(self.to_pooled(pooled).float(), wanted_pooled)
        for adapter, maps in zip(self.to_maps, stages, strict=True):
            got = adapter(maps)
            gaps = got - batch.mixed(as_viewed(whole_maps.to(got), views, maps.shape[1]))
            loss = loss + MAPS_WEIGHT / len(stages) * (gaps * gaps).mean()
        return logits, loss

    def blend(self, losses: Tensor, logits: Tensor, chosen: list[int]) -> Tensor:
        """Each photo's loss against its label, with a share turned to the teacher's scores."""
        if not self._gives_scores:
            return losses
        wanted = (self._logits[chosen].to(logits) / TEMPERATURE).softmax(1)
        got = (logits / TEMPERATURE).log_softmax(1)
        gaps = functional.kl_div(got, wanted, reduction="none").sum(1)
        return torch.lerp(losses, TEMPERATURE**2 * gaps, SCORES_SHARE)


def as_viewed(maps: Tensor, views: Tensor, side: int) -> Tensor:
    """The maps of whole photos, moved as augmentation moved each, with `side` cells a side."""
    count, known_side = maps.shape[:2]
    samples = -(-known_side // side)  # along one side of a cell
    with torch.autocast(maps.device.type, enabled=False):
        # Moving one plane for each cell is less work than moving one for each channel.
        cells = torch.eye(known_side**2, device=maps.device).view(1, -1, known_side, known_side)
        grid = functional.affine_grid(views, [count, 1, side * samples, side * samples], False)
        shares = functional.grid_sample(
            cells.expand(count, -1, -1, -1), grid, "bilinear", "reflection", False
        )
        shares = functional.avg_pool2d(shares, samples).flatten(2).mT
    return (shares.to(maps) @ maps.flatten(1, 2)).unflatten(1, (side, side))


def _activations(network: Network, pixels: Tensor) -> Activations:
    core, seen = network.core, list[Tensor]()
    with ExitStack() as hooks:
        if names := getattr(core, "backbone_stages", None):  # a YOLO, whose head may be a detector
            for stage in map(core.get_submodule, names):
                hooks.enter_context(stage.register_forward_hook(lambda *call: seen.append(call[2])))
            logits = network(pixels)
            return Activations(logits, seen[-1].mean((2, 3)), [m.movedim(1, 3) for m in seen])
        maps = core.forward_features(network.normalised(pixels))
        head = core.get_classifier()
        for each in head if isinstance(head, tuple) else [head]:
            hooks.enter_context(each.register_forward_pre_hook(lambda _, given: seen.extend(given)))
        logits = core.forward_head(maps)
    if maps.ndim == 3:  # a transformer's tokens, of which the patches come last
        side = math.isqrt(maps.shape[1])
        maps = maps[:, -side * side :].unflatten(1, (side, side))
    elif getattr(core, "output_fmt", None) != "NHWC":
        maps = maps.movedim(1, 3)
    return Activations(logits, seen[0].flatten(1), [maps])
