"""What the accuracy pass will do for detectors, settled and checked before anything is measured."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edge.config.suite import NAMED_SOURCES, Options
from edge.frames.label_table import images_of
from edge.models.family import agreeing_pairs
from edge.records.conventions import in_bgr, in_rgb
from edge.records.model import Convention, Model
from edge.records.raw import Evaluation
from edge.tasks.detect.classes import ClassMap, class_maps, with_class_map
from edge.tasks.detect.sets import load_box_set
from edge.tasks.detect.sets.box_set import BoxSet
from edge.tasks.planning import match_each, positions_without
from edge.tasks.task import AGREEMENT_IMAGES, Progress


class DetectPlan(Struct, kw_only=True):
    root: Path
    files: list[str]  # relative to the root
    data: BoxSet | None = None
    # By model: how its classes may match, or None without labels. The pass keeps the best.
    matches: dict[int, list[ClassMap] | None]
    problems: dict[int, str] = {}  # by model: why it cannot be scored

    @property
    def image_count(self) -> int:
        return len(self.files)

    @property
    def notes(self) -> list[str]:
        return self.data.notes if self.data else []

    @property
    def paths(self) -> list[Path]:
        return [self.path_of(image) for image in range(self.image_count)]

    def path_of(self, image: int) -> Path:
        return (self.root / self.files[image]).absolute()

    def without(self, paths: Collection[Path]) -> "DetectPlan":
        kept = positions_without(self.paths, paths)
        data = self.data.only(kept) if self.data else None
        files = [self.files[image] for image in kept]
        return replace(self, files=files, data=data, matches=dict(self.matches))

    def wanted(self, index: int) -> bool:
        return index in self.matches or index in self.problems

    def evaluate(
        self, index: int, model: Model, threads: int, on_progress: Progress, may_search: bool = True
    ) -> tuple[Model, Evaluation]:
        from edge.tasks.detect.evaluate import evaluate  # only a worker loads OpenCV

        return evaluate(self, index, model, threads, on_progress, may_search)


def plan_accuracy(models: Sequence[Model], options: Options) -> DetectPlan | None:
    if options.data:
        return _labelled_plan(models, options.data, options.classes)
    if options.source and options.source not in NAMED_SOURCES:
        return _agreement_plan(models, Path(options.source))
    return None


def read_like(model: Model, reference: Model) -> Model:
    """With what its settled reference shows of the network. Box units vary with the format."""
    spec, theirs, scaling = model.detector, reference.detector, model.normalization
    if not (spec and theirs and scaling and reference.normalization):
        return model
    shown: list[Convention] = ["channel order", "resize"]
    if "channel order" not in model.stated:
        scaling = in_bgr(scaling) if reference.normalization.bgr else in_rgb(scaling)
    if scaling == reference.normalization:
        shown.append("scaling")
    fits = theirs.family in (spec.family, *spec.other_families)
    if "family" in spec.unsettled and fits:
        model = replace(model, class_count=reference.class_count)
        spec = replace(spec, family=theirs.family, other_families=[])
        shown.append("family")
    return replace(
        model,
        detector=replace(spec, unsettled=[each for each in spec.unsettled if each not in shown]),
        normalization=scaling,
        resize=reference.resize if "resize" in spec.unsettled else model.resize,
    )


def _labelled_plan(models: Sequence[Model], path: Path, class_map: Path | None) -> DetectPlan:
    data = load_box_set(path)
    data, sources = with_class_map(data, class_map) if class_map else (data, {})
    matches, problems = match_each(models, lambda model: class_maps(model, data, sources))
    problems = {index: f"No mAP: {problem}" for index, problem in problems.items()}
    return DetectPlan(
        root=data.root, files=data.files, data=data, matches=matches, problems=problems
    )


def _agreement_plan(models: Sequence[Model], source: Path) -> DetectPlan | None:
    """Unlabelled photos still show whether a variant finds what its reference does."""
    paired = agreeing_pairs(models, _gives_boxes)
    paths = images_of(source, AGREEMENT_IMAGES) if paired else None
    if not paths:
        return None
    return DetectPlan(root=Path(), files=list(map(str, paths)), matches=dict.fromkeys(paired))


def _gives_boxes(model: Model) -> bool:
    """A wrong scaling or decoding gives noise, on which sound variants would disagree."""
    if not model.detector or model.untrained or model.failure:
        return False
    return set(model.detector.unsettled) <= {"channel order", "resize"}
