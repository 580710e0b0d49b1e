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
from msgspec.structs import replace
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from edge.errors import InputError
from edge.photos import Photos
from edge.progress import counted, say
from edge.records.model import EpochScores, Training
from edge.store.files import write_file
from edge.workshop.batches import Features, Pictures, best_device, in_batches
from edge.workshop.distil import Lessons, Teacher
from edge.workshop.network import Network
from edge.workshop.optimizers import RATES, optimizers_for
from edge.workshop.qat import simulated_int8
from edge.workshop.recipe import Recipe
from edge.workshop.speed import fast_precision, weights_channels_last

FALLING_SHARE = 0.6
PRETRAINED_RATE_SHARE = 0.3
STEP_EPOCHS, STEP_DECAY = 10, 0.9
WARM_UP_SHARE = 0.05
SIZE_STEP, GROWING_SHARE = 32, 0.7
SAVING_SHARE = 0.02  # of the time: on a small set, a large network's state takes long to write


def rate_factor(recipe: Recipe, epochs_done: float) -> float:
    if recipe.schedule == "step":
        return math.pow(STEP_DECAY, epochs_done // STEP_EPOCHS)
    done = epochs_done / recipe.epoch_count
    if recipe.schedule == "trapezoid":
        return min(0.1 + done / WARM_UP_SHARE, 1, (1 - done) / FALLING_SHARE)
    return min(0.1 + done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)


def size_at(recipe: Recipe, full_size: int, epoch: int) -> int:
    """Pictures grow from the start size in even stages, and the last epochs have the full size."""
    sizes = range(recipe.start_size or full_size, full_size, SIZE_STEP)
    stage = int((epoch + 1) / recipe.epoch_count / GROWING_SHARE * len(sizes))
    return sizes[stage] if stage < len(sizes) else full_size


def _check_sizes(network: Network, recipe: Recipe) -> None:
    """Fails now, not in the epoch that first has a size."""
    size, start = network.card.size, recipe.start_size
    if start is None:
        return
    if start > size or recipe.frozen:
        raise InputError(
            f"pictures can grow only while every layer learns, and only up to {size} pixels. "
            "Drop --start-size, or give a smaller one with --fine-tune."
        )
    for side in range(start, size, SIZE_STEP):
        try:
            with torch.no_grad():
                network.eval()(network.example()[:, :side, :side])
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f"{recipe.network} cannot take {side}-pixel pictures as well as {size}-pixel ones. "
                "Drop --start-size, or give a multiple of 32."
            ) from error


class Fit:
    """Trains a network in place. All that is random follows from the seed and the epoch."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        photos: Photos,
        validation: Photos,
        features: Features,
        lessons: Lessons | None,
    ):
        _check_sizes(network, recipe)
        self._network = network.to(best_device())
        weights_channels_last(network)
        self._recipe, self._photos, self._validation = recipe, photos, validation
        self._learner: nn.Module = network.core.get_classifier() if recipe.frozen else network
        self._teacher = lessons and Teacher(lessons, network, photos, recipe.frozen)
        self._adapters = (self._teacher or nn.Identity()).to(best_device())
        rate = RATES[recipe.optimizer]
        share = 1 if recipe.frozen or recipe.untrained else PRETRAINED_RATE_SHARE
        adapting = "adam" if recipe.optimizer == "muon" else recipe.optimizer
        self._optimizers = optimizers_for(
            recipe.optimizer, self._learner.parameters(), recipe.learning_rate or rate * share
        ) + optimizers_for(adapting, self._adapters.parameters(), rate)
        self._size = 0
        self._targets = torch.tensor(photos.truth, device=best_device())
        self._rarity = len(photos.files) / len(photos.classes) / np.bincount(photos.truth)
        self._features = (
            features if recipe.frozen and isinstance(self._learner, nn.Linear) else None
        )

    def run(self, state_file: Path) -> Training:
        """Goes on from `state_file` if it exists, and replaces it between epochs."""
        network, recipe = self._network, self._recipe
        network.requires_grad_(False)
        self._learner.requires_grad_(True)
        with simulated_int8(network) if recipe.qat else nullcontext():
            done = self._resume(state_file)
            started_s, next_save_s = time.monotonic() - done.seconds, 0.0
            for epoch in range(len(done.curves), recipe.epoch_count):
                self._resize(size_at(recipe, network.card.size, epoch))
                scores = EpochScores(epoch + 1, *self._train(epoch), *self._validate())
                seconds = round(time.monotonic() - started_s, 2)
                done = Training(seconds, recipe.seed, [*done.curves, scores])
                if (now_s := time.monotonic()) >= next_save_s:
                    self._save(state_file, done)
                    next_save_s = now_s + (time.monotonic() - now_s) / SAVING_SHARE
                say(
                    f"Epoch {epoch + 1}/{recipe.epoch_count}: loss {scores.train_loss:.3f}, "
                    f"validation {scores.validation_accuracy:.1%}, {seconds:.0f} s so far"
                )
        network.requires_grad_(True).eval()
        return done

    def _resize(self, size: int) -> None:
        if size != self._size:
            self._size, card = size, replace(self._network.card, size=size)
            self._pictures = Pictures(self._photos, card, self._recipe)
            self._validation_pictures = Pictures(self._validation, card)

    def _train(self, epoch: int) -> tuple[float, float]:
        recipe = self._recipe
        rng = np.random.default_rng([recipe.seed, epoch])
        torch.manual_seed(rng.integers(2**32))
        order = self._order(rng)
        batches = [[order[at] for at in part] for part in in_batches(len(order), recipe.batch)]
        self._network.train(not recipe.frozen)
        outputs = counted(self._outputs(batches, epoch), f"Epoch {epoch + 1}", len(batches))
        loss_sum = correct = 0.0
        for step, (logits, feature_loss, pasted_share) in enumerate(outputs):
            chosen = batches[step]
            loss = self._loss(logits, chosen)
            if pasted_share:
                loss = loss.lerp(self._loss(logits, chosen[-1:] + chosen[:-1]), pasted_share)
            if not (loss + feature_loss).isfinite():
                raise InputError("training diverged. Give a lower --learning-rate.")
            factor = rate_factor(recipe, epoch + step / len(batches))
            torch.autograd.backward(loss + feature_loss)
            for optimizer in self._optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = group["peak_lr"] * factor
                optimizer.step()
                optimizer.zero_grad()
            loss_sum += loss.item() * len(chosen)
            correct += (logits.argmax(1) == self._targets[chosen]).sum().item()
        return round(loss_sum / len(order), 4), round(correct / len(order), 4)

    def _order(self, rng: np.random.Generator) -> list[int]:
        count = len(self._photos.files)
        if self._recipe.balance not in ("oversample", "both"):
            return list(map(int, rng.permutation(count)))
        chances = self._boost()[self._photos.truth]
        return list(map(int, rng.choice(count, count, p=chances / chances.sum())))

    def _boost(self) -> NDArray[np.float64]:
        """By class. Used both ways, each does half, so that small classes are not lifted twice."""
        return np.asarray(self._rarity ** (0.5 if self._recipe.balance == "both" else 1))

    def _outputs(
        self, batches: list[list[int]], epoch: int
    ) -> Iterator[tuple[Tensor, Tensor | float, float]]:
        """For each batch, the logits, the loss on the teacher's features and cutmix's share."""
        network, recipe = self._network, self._recipe
        if self._features is not None and not recipe.augmented:
            features = self._features.of(network, self._photos)
            yield from ((self._learner(features[chosen]), 0.0, 0.0) for chosen in batches)
            return
        for batch in self._pictures.batches(batches, epoch):
            with fast_precision(network, best_device()):
                if self._teacher:
                    logits, feature_loss = self._teacher.examine(network, batch)
                else:
                    logits, feature_loss = network(batch.pixels), 0.0
            share = 0.0 if batch.pasted is None else batch.pasted.mean().item()
            yield logits.float(), feature_loss, share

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

    @torch.no_grad()
    def _validate(self) -> tuple[float, float]:
        if self._features is None:
            batches = in_batches(len(self._validation.files), self._recipe.batch)
            seen = self._validation_pictures.batches(batches)
            logits = torch.cat([self._network.eval()(batch.pixels) for batch in seen])
        else:
            logits = self._learner(self._features.of(self._network, self._validation))
        targets = torch.tensor(self._validation.truth, device=logits.device)
        loss = functional.cross_entropy(logits, targets)
        return round(loss.item(), 4), round((logits.argmax(1) == targets).float().mean().item(), 4)

    def _save(self, state_file: Path, done: Training) -> None:
        state = {
            "weights": self._learner.state_dict(),
            "adapters": self._adapters.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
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
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        done = msgspec.convert(state["done"], Training)
        say(f"Resuming after epoch {len(done.curves)}")
        return done
