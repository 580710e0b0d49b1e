"""The images that one task's models are scored on, checked before anything is measured."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Generic, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from edge.config.suite import Options
from edge.errors import InputError
from edge.frames.label_table import images_of
from edge.models.family import agreeing_pairs
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks import TASKS
from edge.tasks.task import AGREEMENT_IMAGES

Labelled = TypeVar("Labelled")
Match = TypeVar("Match")

Progress = Callable[[int], None]  # takes the number of images done


class AccuracyPlan(Struct, Generic[Labelled, Match], kw_only=True):
    """Each task supplies the methods that raise NotImplementedError."""

    root: Path = Path()
    files: list[str] = []  # relative to the root
    data: Labelled | None = None
    # By model: which of its outputs stand for the data's classes, or None without labels.
    # Scoring replaces one that the photos show to be wrong.
    matches: dict[int, Match | None] = {}
    problems: dict[int, str] = {}  # by model: why it cannot be scored

    @classmethod
    def read_set(cls, path: Path, options: Options) -> Labelled:
        raise NotImplementedError

    @classmethod
    def labelled(cls, models: Sequence[Model], data: Labelled) -> Self:
        raise NotImplementedError

    @classmethod
    def unlabelled(cls, models: Sequence[Model], source: Path) -> Self | None:
        """Such photos still show whether a variant answers like its reference."""
        paired = agreeing_pairs(models, lambda it: _is_usable(it) and cls._can_answer(it))
        if not (paths := images_of(source, AGREEMENT_IMAGES) if paired else None):
            return None
        return cls(files=list(map(str, paths)), matches=dict.fromkeys(paired))

    @property
    def image_count(self) -> int:
        return len(self.files)

    @property
    def paths(self) -> list[Path]:
        return [self.path_of(image) for image in range(self.image_count)]

    def path_of(self, image: int) -> Path:
        return (self.root / self.files[image]).absolute()

    def notes(self, models: Sequence[Model]) -> list[str]:
        return []

    def without(self, paths: Collection[Path]) -> Self:
        """The same plan on the other images."""
        gone = {path.resolve() for path in paths}
        kept = [at for at, path in enumerate(self.paths) if path.resolve() not in gone]
        files, data = [self.files[at] for at in kept], self.data and self._only(self.data, kept)
        return replace(self, files=files, data=data, matches=dict(self.matches))

    def evaluate(
        self,
        index: int,
        model: Model,
        threads: int,
        on_progress: Progress = lambda _: None,
        may_search: bool = True,
    ) -> tuple[Model, Evaluation]:
        """Also returns the model, with what the images showed of it.

        Without `may_search` it is fed as it is, and scored however badly it does.
        """
        if index in self.problems:
            return model, unscored(index, model, self.problems[index])
        return self._evaluate(index, model, threads, on_progress, may_search)

    def _evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool
    ) -> tuple[Model, Evaluation]:
        raise NotImplementedError

    @staticmethod
    def _can_answer(model: Model) -> bool:
        """Whether enough is known of it for its answers to be more than noise."""
        raise NotImplementedError

    @staticmethod
    def _only(data: Labelled, images: list[int]) -> Labelled:
        raise NotImplementedError

    def _matched(self, models: Sequence[Model], match: Callable[[Model], Match]) -> Self:
        """It is an error if no model's classes match the data's."""
        for index, model in enumerate(models):
            try:
                self.matches |= {index: match(model)} if _is_usable(model) else {}
            except InputError as error:
                self.problems[index] = str(error)
        if self.problems and not self.matches:
            raise InputError(next(iter(self.problems.values())))
        return self


def unscored(index: int, model: Model, cause: str) -> Evaluation:
    problem = f"it has no {TASKS[model.task].quality_noun}, as {cause.removesuffix('.')}"
    return Evaluation(model=index, problem=problem)


def _is_usable(model: Model) -> bool:
    return not (model.untrained or model.failure)
