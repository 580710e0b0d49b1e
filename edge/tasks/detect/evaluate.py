"""The accuracy pass: one detector over the images, through the code that is timed."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from edge.frames.images import UnreadableImageError, map_ahead, read_image
from edge.frames.listing import spread
from edge.frames.stream import Frame
from edge.records.conventions import describe_normalization
from edge.records.detection import BoxAnswers, ShownBox, ShownPhoto
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks.detect import DEFAULT_THRESHOLD
from edge.tasks.detect.agreement import LIKELY_SCORE
from edge.tasks.detect.classes import ClassMap
from edge.tasks.detect.detector import Detector
from edge.tasks.detect.matching import Found, Matcher
from edge.tasks.detect.plan import DetectPlan
from edge.tasks.detect.readings import is_settled, readings
from edge.tasks.detect.search import SAMPLE_IMAGES, WORKING_MAP50, Answer, Trial, misnamed, search
from edge.tasks.detect.sets.box_set import NO_OBJECTS, Objects, named
from edge.tasks.detect.sets.upright import UprightObjects
from edge.tasks.detect.tables import BOX, pack, table_of
from edge.tasks.plan import Progress, unscored
from edge.tasks.statistics import FEWEST_TO_TELL, is_misleading_loss
from edge.tasks.task import AGREEMENT_IMAGES
from edge.wording import counted, storable

LEAST_SCORE = 0.001  # as published figures are taken
SHOWN_PHOTOS = 6

_UNLIKE_REFERENCE = "its classes are not those of its float original. Run it on its own"


def evaluate(
    plan: DetectPlan,
    index: int,
    model: Model,
    threads: int,
    on_progress: Progress,
    may_search: bool,
) -> tuple[Model, Evaluation]:
    maps = plan.matches[index]
    ways = readings(_with_open_channels(model) if may_search else model) if maps else [model]
    if maps:
        ways = [way for way in ways if any(it.class_count == way.class_count for it in maps)]
    if not ways:
        return model, unscored(index, model, _UNLIKE_REFERENCE)
    scorer = _Scorer(plan, ways, threads, on_progress)
    if not maps:
        return model, scorer.evaluation(index, 0, None)
    reading = 0
    classes = next(each for each in maps if each.class_count == ways[0].class_count)
    if len(ways) > 1 or len(maps) > 1 or classes.labels or not is_settled(model):
        sample = scorer.sample()
        best = search(ways, maps, sample, scorer.remembered)
        answers = scorer.remembered(best.reading, sample[: max(best.ranking.images, 64)])
        doubt = _doubt(model, best, answers) if may_search and best.ranking.images else None
        if doubt:
            return model, unscored(index, model, doubt)
        if best.ranking.map50 >= WORKING_MAP50:
            reading, classes = best.reading, best.classes
            model = _as_found(model, ways[reading], best)
            plan.matches[index] = [replace(classes, labels=None)]
    return model, scorer.evaluation(index, reading, classes)


class _Scorer:
    def __init__(
        self, plan: DetectPlan, ways: list[Model], threads: int, on_progress: Progress
    ) -> None:
        self._plan, self._ways, self._on_progress = plan, ways, on_progress
        self._detector = Detector(ways[0], threads)
        self._upright = UprightObjects(plan.data) if plan.data else None
        self._known: dict[tuple[int, int], Answer | UnreadableImageError] = {}  # the search's

    def sample(self) -> list[int]:
        """Images with objects, in a seeded order, since a set may be sorted by scene."""
        assert self._plan.data
        data = self._plan.data
        images = np.unique(data.owners[~data.objects.crowds])
        return list(np.random.default_rng(0).permutation(images)[:SAMPLE_IMAGES].tolist())

    def remembered(self, reading: int, images: Sequence[int]) -> list[Answer]:
        for image, answer in zip(images, self._answers(reading, images), strict=True):
            self._known[reading, image] = answer
            self._on_progress(0)
        answers = (self._known[reading, image] for image in images)
        return [each for each in answers if not isinstance(each, UnreadableImageError)]

    def evaluation(self, index: int, reading: int, classes: ClassMap | None) -> Evaluation:
        plan, images = self._plan, range(self._plan.image_count)
        matcher = Matcher(classes.of_output, classes.of_data) if classes else None
        compared = set(spread(images, AGREEMENT_IMAGES))
        shown = set(spread(sorted(self.sample()) if plan.data else images, SHOWN_PHOTOS))
        digest, likely, photos, unreadable = hashlib.sha256(), [np.zeros(0, BOX)], [], []
        for image, answer in enumerate(self._answers(reading, images)):
            self._on_progress(image)
            name = storable(plan.files[image])
            if isinstance(answer, UnreadableImageError):
                unreadable.append(f"{name} ({answer.reason})")
                continue
            found, objects = answer
            digest.update(f"{name}\0".encode())
            if matcher:
                matcher.add(found, objects)
            if image in compared:
                columns = {"output": found.outputs, "score": found.scores, "xywh": found.xywh}
                likely.append(
                    table_of(BOX, columns | {"image": image})[found.scores >= LIKELY_SCORE]
                )
            if image in shown:
                photos.append(self._shown(image, found, classes))
        read = len(images) - len(unreadable)
        ranking = matcher.ranking() if matcher else None
        is_lost = ranking and (
            is_misleading_loss(len(unreadable), len(images)) or not len(ranking.objects)
        )
        if is_lost or not read:
            cause = (
                f"only {read:,} of the {len(images):,} images could be used. Those that could "
                f"not: {named(unreadable)}. Mend those, or take them out"
            )
            return replace(unscored(index, self._ways[reading], cause), unreadable=unreadable)
        boxes = BoxAnswers(
            images=read,
            digest=digest.hexdigest(),
            likely_boxes=pack(np.concatenate(likely)),
            photos=photos,
        )
        if not (ranking and classes):
            return Evaluation(model=index, unreadable=unreadable, boxes=boxes)
        tables = {"objects": pack(ranking.objects), "matches": pack(ranking.matches)}
        return Evaluation(
            model=index,
            unreadable=unreadable,
            boxes=replace(boxes, classes=list(map(storable, classes.classes)), **tables),
            at_chance=ranking.map50 < WORKING_MAP50 and len(ranking.objects) >= FEWEST_TO_TELL,
        )

    def _answers(
        self, reading: int, images: Sequence[int]
    ) -> Iterator[Answer | UnreadableImageError]:
        plan, detector = self._plan, self._detector
        detector.reconfigure(self._ways[reading])

        def load(image: int) -> tuple[Frame, Objects] | UnreadableImageError:
            try:
                frame = read_image(plan.root / plan.files[image], None)  # whole, as `detect` does
                return frame, self._upright.of(image) if self._upright else NO_OBJECTS
            except UnreadableImageError as error:
                return error.with_traceback(None)  # which would keep its file in memory

        is_new = [(reading, image) not in self._known for image in images]
        loaded = map_ahead(load, (image for image, new in zip(images, is_new, strict=True) if new))
        for image, new in zip(images, is_new, strict=True):
            if not new:
                yield self._known[reading, image]
            elif isinstance(photo := next(loaded), UnreadableImageError):
                yield photo
            else:
                boxes = detector.detect(photo[0], LEAST_SCORE, full_size=(1, 1))
                outputs = boxes.classes.astype(np.int64)
                yield Found(boxes.xywh().astype(float), boxes.scores, outputs), photo[1]

    def _shown(self, image: int, found: Found, classes: ClassMap | None) -> ShownPhoto:
        labels = (classes and classes.labels) or self._detector.model.labels or []
        boxes = [
            ShownBox(
                labels[output] if 0 <= output < len(labels) else f"class {output}",
                round(score, 3),
                (round(x, 4), round(y, 4), round(x + width, 4), round(y + height, 4)),
            )
            for (x, y, width, height), score, output in zip(
                *(column.tolist() for column in found), strict=True
            )
            if score >= DEFAULT_THRESHOLD
        ]
        return ShownPhoto(storable(str(self._plan.path_of(image))), boxes)


def _with_open_channels(model: Model) -> Model:
    """A family's usual order is only a habit, and the wrong one loses a few points quietly."""
    spec = model.detector
    if not spec or "channel order" in model.stated or model.input.channels != 3:
        return model
    return replace(model, detector=replace(spec, unsettled=[*spec.unsettled, "channel order"]))


def _doubt(model: Model, best: Trial, answers: list[Answer]) -> str | None:
    """Why the best trial cannot be trusted, if it rests on a guess."""
    order = best.classes.order
    name_them = "Give --labels a file of the model's classes, in its order."
    if best.classes.labels and (fault := misnamed(answers, best.classes)):
        return f"it does not name its classes, and in {order}, {fault}. {name_them}"
    if best.ranking.map50 >= WORKING_MAP50:
        return None
    result = f"finds the objects (the best mAP 50 is {best.ranking.map50:.3f})"
    if model.detector and model.detector.unsettled:
        return (
            f"the file leaves open its {', '.join(model.detector.unsettled)}, and no usual choice "
            f"{result}. Check its labels, or state those in a model.yaml beside it "
            "(`edge model inspect` gives the likeliest lines)."
        )
    if best.classes.labels:
        return f"it does not name its classes, and no usual order {result}. {name_them}"
    return None


def _as_found(model: Model, reading: Model, best: Trial) -> Model:
    """The reading, with where each of its facts came from."""
    assert model.detector and model.normalization and reading.detector and reading.normalization
    origin = f"the likeliest choice that fits --data ({counted(best.ranking.images, 'image')})"
    facts = [{"scaling": "normalization"}.get(each, each) for each in model.detector.unsettled]
    notes = []
    if reading.normalization.bgr != model.normalization.bgr:
        facts.append("channel order")
    if not is_settled(model) or reading.normalization != model.normalization:
        notes.append(
            f"It is read as {reading.detector.family} with boxes in {reading.detector.box_units}, "
            f"and fed {describe_normalization(reading.normalization)}, {reading.resize}: {origin}."
        )
    if best.classes.labels:
        facts.append("labels")
        notes.append(f"Its classes are taken in {best.classes.order}: {origin}.")
    return replace(
        reading,
        labels=best.classes.labels or reading.labels,
        normalization_inferred=False,
        origins=model.origins | dict.fromkeys(facts, origin),
        notes=[*model.notes, *notes],
    )
