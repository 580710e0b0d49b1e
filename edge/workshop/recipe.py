"""What to build and how to train it. Each field is a flag and a key of a study's arm."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Optimizer = Literal["adam", "adagrad", "rmsprop", "adadelta"]
Schedule = Literal["step", "cosine"]
Balance = Literal["none", "oversample", "weights", "both"]


class Design(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    network: str = "mobilenet-v4-conv-small"  # a zoo name, a timm name or a bundle
    weights: str | None = None  # a checkpoint, or a folder of them
    untrained: bool = False
    size: Annotated[int, Meta(ge=32, le=1024)] | None = None
    phi: Annotated[float, Meta(ge=-4, le=8)] | None = None
    squeeze_excite: bool = False


class Recipe(Design, frozen=True, kw_only=True, forbid_unknown_fields=True):
    fine_tune: bool = False
    epochs: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    batch: Annotated[int, Meta(ge=2)] = 32
    optimizer: Optimizer = "adam"
    learning_rate: Annotated[float, Meta(gt=0, le=100)] | None = None
    schedule: Schedule = "cosine"
    augment: bool = False
    strong_augment: bool = False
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
        return self.augment or self.strong_augment

    def design(self) -> Design:
        return Design(**{field: getattr(self, field) for field in Design.__struct_fields__})

    @property
    def epoch_count(self) -> int:
        return self.epochs or (30 if self.frozen else 10)
