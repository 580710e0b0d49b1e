"""What to build, how to train it and where to put it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from edge.config.bundle import is_bundle
from edge.errors import InputError
from edge.parsing.wanted import in_words
from edge.wording import did_you_mean

Record = TypeVar("Record", bound=Struct)

NAME_PATTERN = re.compile(r"\w[\w.+-]{0,99}")

Sources = tuple[Path, Path | None, Path | None]  # --data, --classes and --test
Optimizer = Literal["adam", "adagrad", "rmsprop", "adadelta", "muon"]
Schedule = Literal["cosine", "step", "trapezoid"]
Balance = Literal["none", "oversample", "weights", "both"]


class Design(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    network: str = "mobilenet-v4-conv-small"  # a zoo name, a timm name or a bundle
    weights: str | None = None  # a checkpoint, or a folder of them
    untrained: bool = False
    size: Annotated[int, Meta(ge=32, le=1024)] | None = None
    phi: Annotated[float, Meta(ge=-4, le=8)] | None = None
    squeeze_excite: bool = False


class Recipe(Design, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each field is a flag, and a key of a study's arm."""

    fine_tune: bool = False
    epochs: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    start_size: Annotated[int, Meta(ge=32, le=1024)] | None = None
    batch: Annotated[int, Meta(ge=2)] = 32
    optimizer: Optimizer = "adam"
    learning_rate: Annotated[float, Meta(gt=0, le=100)] | None = None
    schedule: Schedule = "cosine"
    augment: bool = False
    strong_augment: bool = False
    cutmix: bool = False
    balance: Balance = "none"
    label_smoothing: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    teacher: str | None = None
    qat: bool = False
    holdout: Annotated[float, Meta(gt=0, le=0.9)] = 0.2
    max_photos: Annotated[int, Meta(ge=4)] | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    @property
    def frozen(self) -> bool:
        """Whether the head alone learns. New or random layers in the body rule that out."""
        return not (self.fine_tune or self.untrained or self.squeeze_excite or self.qat)

    @property
    def augmented(self) -> bool:
        return self.augment or self.strong_augment or self.cutmix

    def design(self) -> Design:
        return Design(**{field: getattr(self, field) for field in Design.__struct_fields__})

    @property
    def epoch_count(self) -> int:
        return self.epochs or (30 if self.frozen else 10)


def record_from(
    given: Mapping[str, Any], record: type[Record], named: Callable[[str], str]
) -> Record:
    """From flags or a study's keys. `named` says where the user gave a key."""
    kinds = {field.name: field.type for field in msgspec.structs.fields(record)}
    values = {}
    for key, value in given.items():
        if key not in kinds:
            hint = did_you_mean(key, list(kinds)) or f" The keys are {', '.join(kinds)}."
            raise InputError(f"{named(key)} is unknown.{hint}")
        try:
            values[key] = msgspec.convert(value, kinds[key], strict=False)
        except msgspec.ValidationError:
            wanted = in_words(inspect.type_info(kinds[key]))
            raise InputError(f"{named(key)} wants {wanted}, not {value}.") from None
    return record(**values)


@dataclass(frozen=True)
class Order:
    """Which bundle is wanted, and where."""

    folder: Path
    command: str
    runtimes: tuple[str, ...] = ()  # none means all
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
