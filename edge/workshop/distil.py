"""Learning from a teacher, which looks at each photo once, unaugmented."""

import math
from typing import NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn import functional

from edge.errors import InputError
from edge.photos import Photos
from edge.workshop.batches import best_device, inference_batches, logits_for
from edge.workshop.network import Network, fast_precision

SCORES_SHARE, TEMPERATURE = 0.5, 2.0
# Far above the labels' weight of 1: a few thousand labels are soon learnt by heart.
POOLED_WEIGHT, MAPS_WEIGHT = 32, 64
LARGEST_MAP_SIDE = 8


class Activations(NamedTuple):
    logits: Tensor
    pooled: Tensor  # what the classifier receives
    maps: Tensor  # the last features before pooling, as batch × channels × height × width


class Teacher(nn.Module):
    """A student follows its scores if they share classes, and its features if the body learns.

    Its parameters are the adapters from the student's features to its own.
    """

    def __init__(self, teacher: Network, student: Network, photos: Photos, frozen: bool):
        super().__init__()
        self._gives_scores = teacher.card.labels == photos.classes
        self._gives_features = not frozen and _shows_features(teacher) and _shows_features(student)
        if not (self._gives_scores or self._gives_features):
            fix = "Add --fine-tune to follow its features, or train" if frozen else "Train"
            raise InputError(
                "the teacher has other classes than the photos. "
                f"{fix} it with the same --data and --classes first."
            )
        teacher.to(best_device()).eval()
        teacher.card = replace(teacher.card, resize="stretch")  # as the student sees a photo
        if not self._gives_features:
            with fast_precision(teacher, best_device()):
                self._logits = logits_for(teacher, photos, "Teacher")
            return
        self._logits, self._pooled, self._maps = _look(teacher, photos)
        with torch.no_grad():
            _, pooled, maps = _activations(student.eval(), student.example())
        self.to_pooled = nn.Linear(pooled.shape[1], self._pooled.shape[1])
        self.to_maps = nn.Conv2d(maps.shape[1], self._maps.shape[1], 1)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)  # random adapters would first undo pretraining

    def examine(
        self, student: Network, pixels: Tensor, views: Tensor, chosen: list[int]
    ) -> tuple[Tensor, Tensor | float]:
        """The student's logits, and the loss for how far its features are from the teacher's."""
        if not self._gives_features:
            return student(pixels), 0.0
        logits, pooled, maps = _activations(student, pixels)
        wanted_pooled, wanted_maps = (e[chosen].to(pixels) for e in (self._pooled, self._maps))
        with torch.autocast(pixels.device.type, enabled=False):
            grid = functional.affine_grid(views, list(maps.shape), align_corners=False)
            wanted_maps = functional.grid_sample(wanted_maps, grid, "bilinear", "reflection", False)
        pooled_gap = functional.mse_loss(self.to_pooled(pooled).float(), wanted_pooled)
        maps_gap = functional.mse_loss(self.to_maps(maps).float(), wanted_maps)
        return logits, POOLED_WEIGHT * pooled_gap + MAPS_WEIGHT * maps_gap

    def blend(self, losses: Tensor, logits: Tensor, chosen: list[int]) -> Tensor:
        """Each photo's loss against its label, with a share turned to the teacher's scores."""
        if not self._gives_scores:
            return losses
        wanted = (self._logits[chosen].to(logits) / TEMPERATURE).softmax(1)
        got = (logits / TEMPERATURE).log_softmax(1)
        gaps = functional.kl_div(got, wanted, reduction="none").sum(1)
        return torch.lerp(losses, TEMPERATURE**2 * gaps, SCORES_SHARE)


@torch.no_grad()
def _look(teacher: Network, photos: Photos) -> Activations:
    """Its activations for each photo, with the features centred and scaled."""
    parts = []
    for pixels in inference_batches(photos, teacher.card, "Teacher"):
        with fast_precision(teacher, pixels.device):
            logits, pooled, maps = _activations(teacher, pixels)
        maps = functional.adaptive_avg_pool2d(maps, min(maps.shape[2], LARGEST_MAP_SIDE))
        parts.append([each.to("cpu", torch.bfloat16) for each in (logits, pooled, maps)])
    seen = Activations(*map(torch.cat, zip(*parts, strict=True)))
    for features, others in ((seen.pooled, (0,)), (seen.maps, (0, 2, 3))):
        features -= features.mean(others, keepdim=True)
        features /= features.std().clamp(min=1e-6)
    return seen


def _shows_features(network: Network) -> bool:
    core = network.core
    return hasattr(core, "forward_head") and isinstance(core.get_classifier(), nn.Module)


def _activations(network: Network, pixels: Tensor) -> Activations:
    core, pooled = network.core, list[Tensor]()
    maps = core.forward_features(network.normalised(pixels))
    with core.get_classifier().register_forward_pre_hook(lambda _, given: pooled.extend(given)):
        logits = core.forward_head(maps)
    if maps.ndim == 3:  # a transformer's tokens, of which the patches come last
        side = math.isqrt(maps.shape[1])
        maps = maps[:, -side * side :].mT.unflatten(2, (side, side))
    elif getattr(core, "output_fmt", None) == "NHWC":
        maps = maps.permute(0, 3, 1, 2)
    return Activations(logits, pooled[0].flatten(1), maps)
