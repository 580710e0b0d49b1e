"""Structured pruning: whole channels go, so the runtimes have less to do."""

import torch
import torch_pruning
from msgspec.structs import replace

from edge.errors import InputError
from edge.photos import Photos, Splits, at_most
from edge.workshop.batches import Pictures, best_device, in_batches, logits_for
from edge.workshop.network import Network
from edge.workshop.networks import open_bundle
from edge.workshop.outcomes import BundleOutcome, Unpruned
from edge.workshop.recipe import Order, Recipe
from edge.workshop.speed import reuse_freed_memory
from edge.workshop.train import held_out_score, train

IMPORTANCE_PHOTOS = 256
CHANNEL_MULTIPLE = 16  # the runtimes' kernels work on whole vectors of channels


def prune(recipe: Recipe, ratio: float, splits: Splits, order: Order) -> BundleOutcome:
    reuse_freed_memory()
    network = open_bundle(recipe.network)
    if network.card.labels != splits.train.classes or network.card.untrained:
        raise InputError(
            f"{recipe.network} was not trained on these classes. "
            "Run `edge model train` with the same --data and --classes first."
        )
    holdout = held_out_score(logits_for(network, splits.test), splits.test)
    before = Unpruned(network.parameter_count(), holdout)
    _remove_channels(network, ratio, at_most(splits.train, IMPORTANCE_PHOTOS))
    if network.parameter_count() == before.parameters:
        raise InputError(f"a ratio of {ratio} removes no channel. Give a larger --ratio.")
    network.card = replace(network.card, origin=f"{network.card.origin}; pruned by {ratio:.0%}")
    return replace(train(network, recipe, splits, order), unpruned=before)


def _remove_channels(network: Network, ratio: float, photos: Photos) -> None:
    core, size = network.core, network.card.size
    refusal = InputError(
        f"the channels of {network.card.design.network} cannot be pruned. "
        "Use a plain CNN, such as a ResNet, MobileNet or EfficientNet."
    )
    if hasattr(core, "patch_embed") or not hasattr(core, "feature_info"):
        raise refusal
    try:
        pruner = torch_pruning.pruner.BasePruner(
            core,
            torch.zeros(1, 3, size, size, device=best_device()),
            importance=torch_pruning.importance.GroupTaylorImportance(),
            pruning_ratio=ratio,
            ignored_layers=[core.get_classifier()],
            round_to=CHANNEL_MULTIPLE,
        )
        _gather_gradients(network, photos)
        pruner.step()
        network.zero_grad()
        network(network.example())
    except (RuntimeError, IndexError) as error:
        raise refusal from error


def _gather_gradients(network: Network, photos: Photos) -> None:
    """A channel's importance is its weights times these: what the loss would gain without it."""
    truth = torch.tensor(photos.truth, device=best_device())
    for batch, pixels, *_ in Pictures(photos, network.card).batches(in_batches(len(truth), 32)):
        torch.nn.functional.cross_entropy(network(pixels), truth[batch]).backward()
