"""Detectors that give the same planted boxes for any image, laid out as each family does."""

import numpy as np
from support.networks import node, onnx_file

from edge.config.suite import Options
from edge.tasks.loading import models_of
from edge.tasks.pipeline import probe

WIDTH, HEIGHT = 96, 64
CELLS = [(x, y, s) for s in (8, 16, 32) for y in range(HEIGHT // s) for x in range(WIDTH // s)]
# Class, score and corners in the input's pixels. The second repeats the first; the last is weak.
PLANTED = [
    (1, 0.9, (16, 20, 48, 40)),
    (1, 0.8, (17, 20, 49, 40)),
    (0, 0.6, (17, 20, 49, 40)),
    (0, 0.1, (60, 24, 80, 36)),
]
KEPT = [PLANTED[0], PLANTED[2]]


def read(target, **flags):
    (model,) = models_of([str(target)], Options(**flags), print)
    return probe(model)


def head(family, in_fractions=False):
    """The output, for two classes."""
    unit = np.array([WIDTH, HEIGHT] * 2) if in_fractions else 1
    is_finished = family in ("end-to-end", "rt-detr")
    count = 20 if is_finished else len(CELLS) * (3 if family == "yolov5" else 1)
    rows = np.zeros((count, 6 if is_finished or family == "yolov8" else 7))
    objects = [PLANTED[2], PLANTED[3], PLANTED[0]] if is_finished else PLANTED
    for at, (index, score, corners) in zip((-1, 5, -9, 12), objects, strict=False):
        left, top, right, bottom = corners
        box = np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top])
        scores = [score if each == index else 0.01 for each in range(2)]
        if family == "yolox":
            x, y, stride = CELLS[at]
            box = np.array([box[0] / stride - x, box[1] / stride - y, *np.log(box[2:] / stride)])
        if is_finished:
            rows[at] = [
                *(np.array(corners) if family == "end-to-end" else box) / unit,
                score,
                index,
            ]
        elif family == "yolov8":
            rows[at] = [*box / unit, *scores]
        else:
            rows[at] = [*box / unit, 0.95, *np.array(scores) / 0.95]
    return np.float32(rows.T if family == "yolov8" else rows)[None]


def planted_onnx(path, values, quantization=None, **rest):
    nodes = [
        node("ReduceMean", ["x"], ["mean"], keepdims=0),
        node("Mul", ["mean", "zero"], ["nothing"]),
        node("Add", ["planted", "nothing"], ["real" if quantization else "y"]),
    ]
    constants = {"zero": np.float32(0), "planted": values}
    if quantization:
        nodes.append(node("QuantizeLinear", ["real", "scale", "zero_point"], ["y"]))
        constants |= {"scale": np.float32(quantization[0]), "zero_point": np.int8(quantization[1])}
    output = (list(values.shape), "int8" if quantization else "float32")
    return onnx_file(path, nodes, {"x": [1, 3, HEIGHT, WIDTH]}, {"y": output}, constants, **rest)


def planted_bundle(folder, family, in_fractions=False, **rest):
    planted_onnx(folder / "m.onnx", head(family, in_fractions), **rest)
    (folder / "model.yaml").write_text(f"labels: [cat, dog]\ndetector: {{family: {family}}}\n")
    return folder
