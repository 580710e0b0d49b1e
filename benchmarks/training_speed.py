"""Images a second in training: the workshop's loop against a plain timm one.

Both get the same network, size, augmentation, optimiser, schedule and photos, and one thread.
Each is timed over all of its epochs, reading and a validation pass after each included.

Usage: python benchmarks/training_speed.py CLASS_FOLDERS [NETWORK...]
"""

import os
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

from harness import HERE, ROUNDS, column, ratio, take_turns

from edge.analyse.statistics import mean_interval
from edge.photos import Splits
from edge.workshop.recipe import Recipe

WORKSHOP_PYTHON = HERE.parent / ".venv-workshop/bin/python"
RATES = {"mobilenetv4_conv_small.e2400_r224_in1k": 5e-4, "resnet18.a1_in1k": 2e-3}
SIZE, EPOCHS, PHOTOS, HOLDOUT, OTHERS_RATE = 96, 4, 600, 0.2, 1e-3


def plain(recipe, splits):
    import timm
    import torch
    from PIL import Image
    from torch.utils.data import DataLoader
    from torchvision import transforms

    from edge.workshop import batches
    from edge.workshop.fit import rate_factor

    torch.manual_seed(recipe.seed)
    classes = len(splits.train.classes)
    model = timm.create_model(recipe.network, pretrained=True, num_classes=classes)
    torch.nn.init.zeros_(model.get_classifier().weight)
    changes = [
        transforms.RandomHorizontalFlip(),
        transforms.RandomAffine(batches.MAX_DEGREES, [batches.MAX_SHIFT] * 2, batches.SCALES),
        transforms.ColorJitter(*[batches.JITTER] * 3),
    ]
    normalise = transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])

    def loader(photos, changes, **options):
        steps = [transforms.Resize((SIZE, SIZE)), *changes, transforms.ToTensor(), normalise]
        transform = transforms.Compose(steps)

        def collate(pairs):
            paths, labels = zip(*pairs, strict=True)
            images = [transform(Image.open(path).convert("RGB")) for path in paths]
            return torch.stack(images), torch.tensor(labels)

        pairs = list(zip(photos.paths, photos.truth, strict=True))
        return DataLoader(pairs, recipe.batch, collate_fn=collate, **options)

    def score(photos):
        model.eval()
        with torch.no_grad():
            right = [model(images).argmax(1) == labels for images, labels in loader(photos, [])]
        return torch.cat(right).float().mean().item()

    started_s = time.perf_counter()
    training = loader(splits.train, changes, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters(), recipe.learning_rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_factor(recipe, step / len(training))
    )
    for _ in range(EPOCHS):
        model.train()
        for images, labels in training:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()
        first_half = score(splits.validation)
    seconds = time.perf_counter() - started_s
    return {"seconds": seconds, "top1": fmean([first_half, score(splits.test)])}


def workshop(recipe, splits):
    from edge.workshop.batches import Features, logits_for
    from edge.workshop.fit import Fit
    from edge.workshop.train import held_out_score, start_network

    network = start_network(recipe, splits)
    with tempfile.TemporaryDirectory() as folder:
        started_s = time.perf_counter()
        loop = Fit(network, recipe, splits.train, splits.validation, Features(), None)
        first_half = loop.run(Path(folder, "state.pt")).curves[-1].validation_accuracy
        seconds = time.perf_counter() - started_s
    second_half = held_out_score(logits_for(network, splits.test), splits.test).top1
    return {"seconds": seconds, "top1": fmean([first_half, second_half])}


def run(side, network, data, seeds):
    """In a process of its own, since the workshop's loop changes how memory is allocated."""
    recipe = Recipe(
        network=network,
        size=SIZE,
        epochs=EPOCHS,
        learning_rate=RATES.get(network, OTHERS_RATE),
        fine_tune=True,
        augment=True,
        max_photos=PHOTOS,
        holdout=HOLDOUT,
        seed=next(seeds),
    )
    splits = Splits.of(data, None, None, recipe)
    with get_context("fork").Pool(1) as pool:
        result = pool.apply(side, (recipe, splits))
    return result | {"rate": EPOCHS * len(splits.train.files) / result["seconds"]}


def main(data, *networks):
    if not find_spec("timm"):
        if not WORKSHOP_PYTHON.exists() or Path(sys.executable) == WORKSHOP_PYTHON:
            print("Left out: it needs the workshop. Run `make workshop`.")
            return
        os.execv(WORKSHOP_PYTHON, [WORKSHOP_PYTHON, *sys.argv])
    os.environ["OMP_NUM_THREADS"] = "1"
    import edge.workshop.train  # noqa: F401 (once, and not in each process)

    for network in networks or RATES:
        sides = {
            side.__name__: partial(run, side, network, Path(data), iter(range(ROUNDS)))
            for side in (plain, workshop)
        }
        results = take_turns(sides)
        print(f"{network} at {SIZE} pixels")
        for name, rounds in results.items():
            rate, top1 = (fmean(column(rounds, key)) for key in ("rate", "top1"))
            print(f"  {name:9} {rate:5.0f} img/s, held-out top-1 {top1:.1%}")
        ours, theirs = results["workshop"], results["plain"]
        gain = mean_interval([a["top1"] - b["top1"] for a, b in zip(ours, theirs, strict=True)])
        print(
            f"  {ratio(column(ours, 'rate'), column(theirs, 'rate'))} the speed (target: 2x), "
            f"top-1 {gain.value:+.1%} ({gain.low:+.1%} to {gain.high:+.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
