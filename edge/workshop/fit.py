"""The training loop."""

import io
import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from edge.errors import InputError
from edge.photos import Photos, take
from edge.progress import counted, say
from edge.records.model import EpochScores, Training
from edge.store.files import write_file
from edge.workshop.batches import Features, best_device, in_batches, logits_for, viewed_batches
from edge.workshop.distil import Teacher
from edge.workshop.network import Network, fast_precision
from edge.workshop.qat import simulated_int8
from edge.workshop.recipe import Recipe

# Each with the learning rate that suits it.
OPTIMIZERS = {
    "adam": (torch.optim.Adam, 1e-3),
    "adagrad": (torch.optim.Adagrad, 1e-2),
    "rmsprop": (torch.optim.RMSprop, 1e-3),
    "adadelta": (torch.optim.Adadelta, 1.0),
}
PRETRAINED_RATE_SHARE = 0.3
STEP_EPOCHS, STEP_DECAY = 10, 0.9
WARM_UP_SHARE = 0.05


def rate_factor(recipe: Recipe, epochs_done: float) -> float:
    if recipe.schedule == "step":
        return math.pow(STEP_DECAY, epochs_done // STEP_EPOCHS)
    done = epochs_done / recipe.epoch_count
    return min(0.1 + done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)


class Fit:
    """Trains a network in place. All that is random follows from the seed and the epoch."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        photos: Photos,
        validation: Photos,
        features: Features,
        teacher: Network | None,
    ):
        self._network = network.to(best_device())
        self._recipe, self._photos, self._validation = recipe, photos, validation
        self._learner: nn.Module = network.core.get_classifier() if recipe.frozen else network
        self._teacher = teacher and Teacher(teacher, network, photos, recipe.frozen)
        self._adapters = (self._teacher or nn.Identity()).to(best_device())
        kind, rate = OPTIMIZERS[recipe.optimizer]
        share = 1 if recipe.frozen or recipe.untrained else PRETRAINED_RATE_SHARE
        self._rates = (recipe.learning_rate or rate * share, rate)
        groups = [{"params": part.parameters()} for part in (self._learner, self._adapters)]
        self._optimizer = kind(groups)
        self._targets = torch.tensor(photos.truth, device=best_device())
        self._rarity = len(photos.files) / len(photos.classes) / np.bincount(photos.truth)
        self._features = (
            features if recipe.frozen and isinstance(self._learner, nn.Linear) else None
        )

    def run(self, state_file: Path) -> Training:
        """Goes on from `state_file` if it exists, and replaces it after each epoch."""
        network, recipe = self._network, self._recipe
        network.requires_grad_(False)
        self._learner.requires_grad_(True)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
        with simulated_int8(network) if recipe.qat else nullcontext():
            done = self._resume(state_file)
            started_s = time.monotonic() - done.seconds
            for epoch in range(len(done.curves), recipe.epoch_count):
                scores = EpochScores(epoch + 1, *self._train(epoch), *self._validate())
                seconds = round(time.monotonic() - started_s, 2)
                done = Training(seconds, recipe.seed, [*done.curves, scores])
                self._save(state_file, done)
                say(
                    f"Epoch {epoch + 1}/{recipe.epoch_count}: loss {scores.train_loss:.3f}, "
                    f"validation {scores.validation_accuracy:.1%}, {seconds:.0f} s so far"
                )
        network.requires_grad_(True).eval()
        return done

    @torch.no_grad()
    def logits(self, photos: Photos) -> Tensor:
        if self._features is None:
            return logits_for(self._network, photos)
        logits: Tensor = self._learner(self._features.of(self._network, photos))
        return logits

    def _train(self, epoch: int) -> tuple[float, float]:
        recipe = self._recipe
        rng = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(rng.integers(2**32))
        order = self._order(rng)
        batches = in_batches(len(order), recipe.batch)
        self._network.train(not recipe.frozen)
        outputs = counted(self._outputs(order, batches, epoch), f"Epoch {epoch + 1}", len(batches))
        loss_sum = correct = 0.0
        for step, ((logits, feature_loss), batch) in enumerate(zip(outputs, batches, strict=True)):
            chosen = [order[position] for position in batch]
            loss = self._loss(logits, chosen)
            if not (loss + feature_loss).isfinite():
                raise InputError("training diverged. Give a lower --learning-rate.")
            factor = rate_factor(recipe, epoch + step / len(batches))
            for group, rate in zip(self._optimizer.param_groups, self._rates, strict=True):
                group["lr"] = rate * factor
            self._optimizer.zero_grad()
            torch.autograd.backward(loss + feature_loss)
            self._optimizer.step()
            loss_sum += loss.item() * len(batch)
            correct += (logits.argmax(1) == self._targets[chosen]).sum().item()
        return round(loss_sum / len(order), 4), round(correct / len(order), 4)

    def _order(self, rng: np.random.Generator) -> list[int]:
        count = len(self._photos.files)
        if self._recipe.balance not in ("oversample", "both"):
            return list(rng.permutation(count))
        chances = self._boost()[self._photos.truth]
        return list(rng.choice(count, count, p=chances / chances.sum()))

    def _boost(self) -> NDArray[np.float64]:
        """By class. Used both ways, each does half, so that small classes are not lifted twice."""
        return np.asarray(self._rarity ** (0.5 if self._recipe.balance == "both" else 1))

    def _outputs(
        self, order: list[int], batches: list[list[int]], epoch: int
    ) -> Iterator[tuple[Tensor, Tensor | float]]:
        """For each batch, the logits and the loss on the teacher's features."""
        network, recipe, photos = self._network, self._recipe, take(self._photos, order)
        if self._features is not None and not recipe.augmented:
            features = self._features.of(network, photos)
            yield from ((self._learner(features[batch]), 0.0) for batch in batches)
            return
        seen = viewed_batches(photos, network.card, recipe.batch, recipe, epoch)
        for batch, pixels, views in seen:
            with fast_precision(network, pixels.device):
                if self._teacher:
                    chosen = [order[position] for position in batch]
                    logits, feature_loss = self._teacher.examine(network, pixels, views, chosen)
                else:
                    logits, feature_loss = network(pixels), 0.0
            yield logits.float(), feature_loss

    def _loss(self, logits: Tensor, chosen: list[int]) -> Tensor:
        targets = self._targets[chosen]
        losses = functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=self._recipe.label_smoothing
        )
        if self._teacher:
            losses = self._teacher.blend(losses, logits, chosen)
        if self._recipe.balance in ("weights", "both"):
            weights = logits.new_tensor(self._boost())[targets]
            return (losses * weights).sum() / weights.sum()
        return losses.mean()

    def _validate(self) -> tuple[float, float]:
        logits = self.logits(self._validation)
        targets = torch.tensor(self._validation.truth, device=logits.device)
        loss = functional.cross_entropy(logits, targets)
        return round(loss.item(), 4), round((logits.argmax(1) == targets).float().mean().item(), 4)

    def _save(self, state_file: Path, done: Training) -> None:
        state = {
            "weights": self._learner.state_dict(),
            "adapters": self._adapters.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "done": msgspec.to_builtins(done),
        }
        saved = io.BytesIO()  # on a full disk, torch's own writer raises an obscure error
        torch.save(state, saved)
        write_file(state_file, saved.getvalue())

    def _resume(self, state_file: Path) -> Training:
        if not state_file.exists():
            return Training(0.0, self._recipe.seed)
        state = torch.load(state_file, map_location=best_device())
        self._learner.load_state_dict(state["weights"])
        self._adapters.load_state_dict(state["adapters"])
        self._optimizer.load_state_dict(state["optimizer"])
        done = msgspec.convert(state["done"], Training)
        say(f"Resuming after epoch {len(done.curves)}")
        return done
