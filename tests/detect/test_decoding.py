"""Each family's output becomes the right boxes, in the pixels of the frame."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.detectors import HEIGHT, KEPT, WIDTH, head, planted_bundle, planted_onnx, read
from support.networks import node, onnx_file

from edge.tasks.detect.boxes import Boxes, suppress
from edge.tasks.detect.detector import Detector

FRAME = np.zeros((96, 192, 3), np.uint8)  # halved, it leaves 16 of the input's rows for padding


def on_frame(corners, resize):
    left, top, right, bottom = corners
    gain, pad = {"letterbox": (2, 8), "letterbox-corner": (2, 0), "stretch": (1.5, 0)}[resize]
    return [2 * left, gain * (top - pad), 2 * right, gain * (bottom - pad)]


@pytest.mark.parametrize(
    ("family", "in_fractions", "resize"),
    [
        *[(f, u, "letterbox") for f in ("yolov5", "yolov8", "end-to-end") for u in (False, True)],
        ("yolox", False, "letterbox-corner"),
        ("yolox-decoded", False, "letterbox-corner"),
        ("rt-detr", True, "stretch"),
    ],
)
def test_planted_boxes_are_found(tmp_path, family, in_fractions, resize):
    model = read(planted_bundle(tmp_path, family, in_fractions))
    boxes = Detector(model, 1).detect(FRAME)

    assert not model.detector.unsettled
    assert boxes.classes.tolist() == [index for index, _, _ in KEPT]
    assert boxes.scores == pytest.approx([score for _, score, _ in KEPT])
    assert boxes.xyxy == pytest.approx(np.array([on_frame(c, resize) for *_, c in KEPT]), abs=1e-3)


@pytest.mark.parametrize("family", ["yolov5", "yolov8", "end-to-end"])
def test_a_quantised_output_is_thresholded_in_real_units(tmp_path, family):
    detector = Detector(read(planted_bundle(tmp_path, family, True, quantization=(0.005, -120))), 1)

    assert [len(detector.detect(FRAME, t).scores) for t in (0.09, 0.59, 0.61, 1)] == [3, 2, 1, 0]
    assert detector.detect(FRAME).xyxy[0] == pytest.approx(on_frame(KEPT[0][2], "letterbox"), abs=1)


def test_boxes_are_clipped_and_those_that_overflowed_are_dropped(tmp_path):
    values = head("yolov8")
    values[0, :, 0] = 90, 10, 40, 40, 0.99, 0
    values[0, :, 1] = 40, 40, np.inf, 10, 0.98, 0
    planted_onnx(planted_bundle(tmp_path, "yolov8") / "m.onnx", values)
    boxes = Detector(read(tmp_path), 1).detect(FRAME)

    assert boxes.xyxy[0].tolist() == [140, 0, 192, 44]
    assert len(boxes.scores) == 1 + len(KEPT)


def test_an_output_may_change_its_length_with_the_frame(tmp_path):
    nodes = [
        node("ReduceMean", ["x"], ["mean"], keepdims=0),
        node("Less", ["levels", "mean"], ["seen"]),
        node("Compress", ["rows", "seen"], ["y"], axis=0),
    ]
    rows = np.float32([[10, 10, 20, 20, 0.9, 0], [30, 30, 40, 40, 0.8, 1]])
    constants = {"levels": np.float32([0.2, 0.8]), "rows": rows}
    shapes = {"x": [1, 3, HEIGHT, WIDTH]}, {"y": ["n", 6]}
    onnx_file(planted_bundle(tmp_path, "end-to-end") / "m.onnx", nodes, *shapes, constants)
    detector = Detector(read(tmp_path), 1)
    frames = [np.full((HEIGHT, WIDTH, 3), grey, np.uint8) for grey in (255, 0, 128)]

    assert [len(detector.detect(frame).scores) for frame in frames] == [2, 0, 1]


@pytest.mark.parametrize("resize", ["letterbox", "letterbox-corner"])
def test_padding_is_whole_after_frames_of_other_shapes(tmp_path, resize):
    detector = Detector(replace(read(planted_bundle(tmp_path, "yolox")), resize=resize), 1)
    for frame, (rows, columns) in {
        (100, 600): (16, 96),
        (64, 96): (64, 96),
        (16, 8): (64, 32),
        (1, 5000): (1, 96),
    }.items():
        detector.preprocess(np.full((*frame, 3), (10, 20, 30), np.uint8))
        top, left = (
            ((HEIGHT - rows) // 2, (WIDTH - columns) // 2) if resize == "letterbox" else (0, 0)
        )
        wanted = np.full((HEIGHT, WIDTH, 3), 114)
        wanted[top : top + rows, left : left + columns] = (30, 20, 10)
        assert (detector.input_tensor()[0].transpose(1, 2, 0) == wanted).all()


def overlap(a, b):
    sides = np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None)
    return sides.prod() / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - sides.prod())


@given(seed=st.integers(0, 1000), limit=st.sampled_from([1, 4, 100]), spread=st.integers(1, 30))
def test_nms_is_the_textbook_one(seed, limit, spread):
    chance = np.random.default_rng(seed)
    starts = chance.uniform(0, spread, (60, 2))
    xyxy = np.float32(np.hstack([starts, starts + chance.uniform(25, 30, (60, 2))]))
    boxes = Boxes(xyxy, np.float32(chance.permutation(60) + 1) / 60, chance.integers(0, 2, 60))
    kept = []
    for at in np.argsort(-boxes.scores):
        rivals = [other for other in kept if boxes.classes[other] == boxes.classes[at]]
        if all(overlap(xyxy[at], xyxy[other]) <= 0.65 for other in rivals):
            kept.append(at)

    assert suppress(boxes, limit).scores.tolist() == boxes.scores[kept[:limit]].tolist()
