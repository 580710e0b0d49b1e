"""From a Network to a bundle: every variant, in a folder that appears only when it is whole."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle, Preprocessing, is_bundle
from edge.errors import InputError
from edge.records.model import Training
from edge.runtimes import RUNTIMES
from edge.store.files import write_files
from edge.workshop import checkpoint
from edge.workshop.description import cautions, write_description
from edge.workshop.export import export, raw_pixel_model
from edge.workshop.formats import FORMATS
from edge.workshop.int8.quantize import REJECTED_SUFFIX, Evidence, quantize
from edge.workshop.network import Card, Network
from edge.workshop.outcomes import BundleOutcome, Int8Outcome
from edge.workshop.photos import synthetic_pixels

CHECKED_IMAGES = 2
NAME_PATTERN = re.compile(r"\w[\w.+-]{0,99}")


@dataclass(frozen=True)
class Order:
    """Which bundle is wanted, and where."""

    folder: Path
    command: str
    runtimes: tuple[str, ...] = tuple(FORMATS)
    int8: bool = True
    keep: float = 0.99
    checkpoint: bool = True
    force: bool = False

    @property
    def staging(self) -> Path:
        return self.folder.with_name(f".{self.folder.name}.partial")

    def check(self) -> None:
        """Fails now, not after the work."""
        if self.folder.exists() and not is_bundle(self.folder):
            if not self.folder.is_dir() or any(self.folder.iterdir()):
                raise InputError(f"{self.folder} exists and is no bundle. Give another --output.")
        elif self.folder.exists() and not self.force:
            raise InputError(f"{self.folder} is built already. Give --force, or another --name.")
        self.folder.parent.mkdir(parents=True, exist_ok=True)


def write_bundle(
    network: Network, order: Order, evidence: Evidence | None, training: Training | None = None
) -> BundleOutcome:
    order.staging.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=order.staging) as fresh:
        outcome = _fill(Path(fresh), network, order, evidence, training)
        _move_in(Path(fresh), order.folder)
    shutil.rmtree(order.staging)
    return outcome


def _fill(
    fresh: Path,
    network: Network,
    order: Order,
    evidence: Evidence | None,
    training: Training | None,
) -> BundleOutcome:
    card, name = network.card, order.folder.name
    outcomes, macs = [], None
    for runtime in order.runtimes:
        path = fresh / f"{name}_fp32{RUNTIMES[runtime].suffixes[0]}"
        export(network, path, synthetic_pixels(card.view(), CHECKED_IMAGES))
        model = replace(
            raw_pixel_model(path),
            labels=card.labels,
            class_sources=card.classes,
            resize=card.resize,
            crop_fraction=card.crop_fraction,
        )
        macs = macs or model.macs
        if order.int8:
            outcomes.append(quantize(model, path.with_stem(f"{name}_int8"), evidence, order.keep))
    if order.checkpoint:
        checkpoint.write(network, fresh)
    parameters = network.parameter_count()
    bundle = replace(_described(card, order, outcomes), parameters=parameters, macs=macs)
    write_description(fresh, replace(bundle, training=training))
    return BundleOutcome(
        name=name,
        folder=str(order.folder),
        files=sorted(path.name for path in fresh.iterdir()),
        parameters=parameters,
        macs=macs,
        int8=outcomes,
        training=training,
    )


def _described(card: Card, order: Order, outcomes: list[Int8Outcome]) -> Bundle:
    return Bundle(
        name=order.folder.name,
        labels=card.labels,
        classes=card.classes,
        preprocessing=Preprocessing(
            normalize="raw", resize=card.resize, crop_fraction=card.crop_fraction
        ),
        licence=card.licence,
        origin=card.origin,
        command=order.command,
        untrained=card.untrained,
        cautions={} if card.untrained else cautions(outcomes),
    )


def _move_in(fresh: Path, folder: Path) -> None:
    """An older build's variants go, lest they pass for this one's. Other files stay."""
    folder.mkdir(exist_ok=True)
    names = sorted((path.name for path in fresh.iterdir()), key=lambda name: name != BUNDLE_FILE)
    write_files((folder / name, (fresh / name).read_bytes()) for name in names)
    suffixes = "|".join(re.escape(RUNTIMES[runtime].suffixes[0]) for runtime in FORMATS)
    variant = rf"{re.escape(folder.name)}_(fp32|int8)({suffixes})({REJECTED_SUFFIX})?"
    for old in folder.iterdir():
        is_built = re.fullmatch(variant, old.name) or old.name == checkpoint.CHECKPOINT_FILE
        if is_built and old.name not in names:
            old.unlink()
