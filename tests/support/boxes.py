"""Made-up scenes and detectors, and pycocotools' verdict on them."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge.records.detection import BoxAnswers
from edge.records.raw import Evaluation
from edge.tasks.detect.matching import Found, Matcher
from edge.tasks.detect.sets.box_set import Objects
from edge.tasks.detect.tables import BOX, pack, table_of


def scene(random, classes, crowds=0.0):
    """Objects whose classes are far from equally common, as COCO's are."""
    count = random.poisson(5)
    shares = 1 / np.arange(1, classes + 1)
    usual = random.choice(classes, 2, p=shares / shares.sum())
    xywh = np.hstack([random.uniform(0, 0.6, (count, 2)), random.uniform(0.05, 0.4, (count, 2))])
    return Objects(xywh, random.choice(usual, count), random.random(count) < crowds)


def detect(random, objects, classes, error=0.08):
    """Finds most objects roughly, some twice, and invents a few. Some images are hard."""
    error *= random.lognormal(0, 0.4)
    seen = np.repeat(np.arange(len(objects.classes)), random.poisson(1.1, len(objects.classes)))
    boxes = objects.xywh[seen]
    boxes = abs(boxes + random.normal(0, error, boxes.shape) * np.tile(boxes[:, 2:], 2))
    false = random.poisson(6)
    xywh = np.vstack([boxes, random.uniform(0.02, 0.5, (false, 4))])
    scores = np.concatenate([random.beta(3, 2, len(seen)), random.beta(1, 5, false)]).round(2)
    outputs = np.concatenate([objects.classes[seen], random.integers(classes, size=false)])
    order = np.argsort(-scores, kind="stable")
    return Found(xywh[order], scores[order], outputs[order])


def answers(seed, images, classes, crowds=0.0):
    random = np.random.default_rng(seed)
    scenes = [scene(random, classes, crowds) for _ in range(images)]
    return [(detect(random, objects, classes), objects) for objects in scenes]


def ranking(pairs, classes):
    matcher = Matcher(range(classes), range(classes))
    for pair in pairs:
        matcher.add(*pair)
    return matcher.ranking()


def evaluation(pairs, classes, labelled=True, digest="the same"):
    ranked = ranking(pairs, classes)
    likely = [
        table_of(BOX, {"output": it.outputs, "score": it.scores, "xywh": it.xywh, "image": image})
        for image, (it, _) in enumerate(pairs)
    ]
    boxes = BoxAnswers(
        images=len(pairs),
        digest=digest,
        classes=[f"c{each}" for each in range(classes)] if labelled else [],
        objects=pack(ranked.objects),
        matches=pack(ranked.matches),
        likely_boxes=pack(np.concatenate(likely)),
    )
    return Evaluation(model=0, boxes=boxes)


def by_pycocotools(pairs, classes):
    """AP by class and overlap, for the classes that have an object."""

    def as_coco(entries):
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in range(len(pairs))],
            "categories": [{"id": each} for each in range(classes)],
            "annotations": [
                {"id": id_, "image_id": image, "category_id": int(of), "bbox": list(box), "area": 1}
                | more
                for id_, (image, of, box, more) in enumerate(entries, 1)
            ],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        truth = as_coco(
            (image, of, box, {"iscrowd": int(crowd)})
            for image, (_, objects) in enumerate(pairs)
            for box, of, crowd in zip(*objects, strict=True)
        )
        found = as_coco(
            (image, of, box, {"score": score})
            for image, (detections, _) in enumerate(pairs)
            for box, score, of in zip(*detections, strict=True)
        )
        judge = COCOeval(truth, found, "bbox")
        judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], [100]
        judge.evaluate()
        judge.accumulate()
    precisions = judge.eval["precision"][..., 0, -1].mean(axis=1).T
    return precisions[precisions[:, 0] >= 0]
