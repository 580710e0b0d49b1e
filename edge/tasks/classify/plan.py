"""What the accuracy pass will do, settled and checked before anything is measured."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edge.config.suite import NAMED_SOURCES, Options
from edge.frames.label_table import images_of
from edge.models.family import agreeing_pairs
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks.classify.labelled import LabelledSet, load_labelled_set
from edge.tasks.classify.matching import ClassMatch, match_classes
from edge.tasks.planning import match_each, positions_without
from edge.tasks.task import AGREEMENT_IMAGES, Progress
from edge.wording import some_of


class ClassifyPlan(Struct, kw_only=True):
    root: Path
    files: list[str]  # relative to the root
    data: LabelledSet | None = None
    models: list[Model]  # as they were before the pass
    # By model; None without labels. The pass replaces one that the photos show to be wrong.
    matches: dict[int, ClassMatch | None]
    problems: dict[int, str] = {}  # by model: why it cannot be scored

    @property
    def image_count(self) -> int:
        return len(self.files)

    @property
    def notes(self) -> list[str]:
        """Each is said once, after the names of all the models that it concerns."""
        if not self.data:
            return []
        noted: dict[str, dict[str, None]] = defaultdict(dict)
        for index, model in enumerate(self.models):
            match = self.matches.get(index)
            untrained = ["untrained, so there is no accuracy."] if model.untrained else []
            for note in match.notes if match else untrained:
                noted[note][model.name] = None
        notes = [f"{some_of(list(names), 3)}: {note}" for note, names in noted.items()]
        return [*self.data.notes, *notes]

    @property
    def paths(self) -> list[Path]:
        return [(self.root / file).absolute() for file in self.files]

    def without(self, paths: Collection[Path]) -> "ClassifyPlan":
        kept = positions_without(self.paths, paths)
        files = [self.files[at] for at in kept]
        data = self.data and replace(
            self.data, files=files, truth=[self.data.truth[at] for at in kept]
        )
        return replace(self, files=files, data=data, matches=dict(self.matches))

    def wanted(self, index: int) -> bool:
        return index in self.matches or index in self.problems

    def evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool = True
    ) -> tuple[Model, Evaluation]:
        from edge.tasks.classify.evaluate import evaluate  # only a worker loads OpenCV

        return evaluate(self, index, model, threads, on_progress, may_search)


def plan_accuracy(models: Sequence[Model], options: Options) -> ClassifyPlan | None:
    if options.data:
        return _labelled_plan(models, options.data, options)
    if options.source and options.source not in NAMED_SOURCES:
        return _agreement_plan(models, Path(options.source))
    return None


def _labelled_plan(models: Sequence[Model], path: Path, options: Options) -> ClassifyPlan:
    data = load_labelled_set(path, options.classes)
    matches, problems = match_each(models, lambda model: match_classes(model, data))
    return ClassifyPlan(
        root=data.root,
        files=data.files,
        data=data,
        models=list(models),
        matches=matches,
        problems={index: f"No accuracy: {problem}" for index, problem in problems.items()},
    )


def _agreement_plan(models: Sequence[Model], source: Path) -> ClassifyPlan | None:
    """Unlabelled photos still show whether a variant answers like its reference."""
    paired = agreeing_pairs(models, _gives_answers)
    paths = images_of(source, AGREEMENT_IMAGES) if paired else None
    if not paths:
        return None
    files = list(map(str, paths))
    return ClassifyPlan(
        root=Path(), files=files, models=list(models), matches=dict.fromkeys(paired)
    )


def _gives_answers(model: Model) -> bool:
    return model.normalization is not None and not (model.untrained or model.failure)
