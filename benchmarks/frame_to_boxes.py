"""A detector's path from frame to boxes, beside a plain script and beside Ultralytics' `predict`.

Usage: python benchmarks/frame_to_boxes.py [PHOTOS MODEL...]

The sides take turns on the same 640x480 frames, with one thread. Ultralytics is compared on its own
exports, where `make test-workshop` has set up its environment, or ULTRALYTICS_PYTHON names one.
Where torchvision's compiled NMS does not load, Ultralytics uses its own, which is slower.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import cv2
import numpy as np
from harness import HERE, column, models_of, ratio, take_turns

from edge.frames.source import take_frames
from edge.tasks.detect import DEFAULT_THRESHOLD
from edge.tasks.detect.boxes import NMS_OVERLAP
from edge.tasks.detect.detector import Detector

DATA = HERE.parents[1] / "shared/data"
ULTRALYTICS_PYTHON = Path(
    os.environ.get("ULTRALYTICS_PYTHON", HERE.parent / ".venv-workshop/bin/python")
)
FRAMES = 8
ULTRALYTICS = """
import sys, time, numpy, edge.workshop, ultralytics
import torchvision, ultralytics.utils.nms
if not torchvision.extension._has_ops():
    torchvision.ops.nms = ultralytics.utils.nms.TorchNMS.nms
file, frames, threshold, overlap = sys.argv[1:]
model, frames = ultralytics.YOLO(file, task="detect"), numpy.load(frames)[..., ::-1].copy()
def outside_ms(frame):
    start = time.perf_counter()
    (result,) = model.predict(frame, conf=float(threshold), iou=float(overlap), verbose=False)
    return 1000 * (time.perf_counter() - start) - result.speed["inference"]
for frame in frames[:2]:
    outside_ms(frame)
print(numpy.mean([outside_ms(frame) for frame in frames]))
"""


class Stopwatch:
    """Stands in for a runtime's call, and adds up the time within it."""

    def __init__(self, call):
        self.call, self.seconds = call, 0.0

    def __call__(self, *arguments):
        start = perf_counter()
        result = self.call(*arguments)
        self.seconds += perf_counter() - start
        return result


def plain_runtime(model):
    """A function from the scaled image to the real-valued outputs, and its stopwatch."""
    if model.runtime == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.file, options)
        name, run = session.get_inputs()[0].name, Stopwatch(session.run)
        return lambda image: run(None, {name: image}), run
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=model.file, num_threads=1)
    interpreter.allocate_tensors()
    index, invoke = interpreter.get_input_details()[0]["index"], Stopwatch(interpreter.invoke)
    details = interpreter.get_output_details()

    def real(detail):
        values, (scale, zero_point) = (
            interpreter.get_tensor(detail["index"]),
            detail["quantization"],
        )
        return (values.astype(np.float32) - zero_point) * scale if scale else values

    def run(image):
        interpreter.set_tensor(index, image)
        invoke()
        return [real(details[each]) for each in model.outputs]

    return run, invoke


def plain_input(model, frame):
    """The tensor, and the gain and offset from the frame's pixels to its own."""
    spec, scaling = model.input, model.normalization
    gain = np.array([spec.width / frame.shape[1], spec.height / frame.shape[0]])
    left = top = 0
    if model.resize == "stretch":
        image = cv2.resize(frame, (spec.width, spec.height))
    else:
        gain[:] = gain.min()
        image = cv2.resize(frame, None, fx=gain[0], fy=gain[1])
        across, down = spec.width - image.shape[1], spec.height - image.shape[0]
        if model.resize == "letterbox":
            left, top = across // 2, down // 2
        margins = top, down - top, left, across - left
        image = cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=(114,) * 3)
    if scaling.bgr:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    if spec.layout == "nchw":
        image = image.transpose(2, 0, 1)
    if spec.dtype == "int8":
        image = (image ^ 128).view(np.int8)
    elif spec.dtype != "uint8":
        image = np.ascontiguousarray(image, spec.dtype)
        if scaling.mean[0]:
            image -= scaling.mean[0]
        if scaling.std[0] != 1:
            image /= scaling.std[0]
    return image[None], np.tile(gain, 2), np.array([left, top] * 2)


def plain_boxes(model, outputs, cells):
    """Corners and scores, before they are scaled."""
    family = model.detector.family
    if family == "ssd":
        kept = outputs[2][0] >= DEFAULT_THRESHOLD
        return outputs[0][0][kept][:, [1, 0, 3, 2]], outputs[2][0][kept]
    rows = outputs[0][0].T if model.detector.boxes_last else outputs[0][0]
    if family == "end-to-end":
        rows = rows[rows[:, 4] >= DEFAULT_THRESHOLD]
        return rows[:, :4], rows[:, 4]
    if family != "yolov8":
        likely = rows[:, 4] >= DEFAULT_THRESHOLD
        rows = rows[likely]
    if family == "yolox":
        rows[:, :2] = (rows[:, :2] + cells[likely, :2]) * cells[likely, 2:]
        rows[:, 2:4] = np.exp(rows[:, 2:4]) * cells[likely, 2:]
    scores = rows[:, 4:] if family == "yolov8" else rows[:, 5:] * rows[:, 4:5]
    kept = scores.max(axis=1) >= DEFAULT_THRESHOLD
    boxes, scores = rows[kept, :4], scores[kept]
    boxes[:, :2] -= boxes[:, 2:] / 2
    best = scores.max(axis=1)
    listed = boxes.tolist(), best.tolist(), scores.argmax(axis=1).tolist()
    kept = list(cv2.dnn.NMSBoxesBatched(*listed, 0, NMS_OVERLAP))
    boxes[:, 2:] += boxes[:, :2]
    return boxes[kept], best[kept]


def plain_script(model):
    run, stopwatch = plain_runtime(model)
    width, height = model.input.width, model.input.height
    unit = np.array([width, height] * 2) if model.detector.box_units == "fractions" else 1
    cells = np.float32(
        [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)]
    )

    def detect(frame, given=None):
        image, gain, offset = plain_input(model, frame)
        boxes, scores = plain_boxes(model, run(image if given is None else given), cells)
        return np.clip((boxes * unit - offset) / gain, 0, frame.shape[1::-1] * 2), scores

    return detect, stopwatch


def ours(model):
    detector = Detector(model, threads=1)
    detector.infer = Stopwatch(detector.infer)
    return detector.detect, detector.infer


def timed(detect, stopwatch, frames):
    stopwatch.seconds, start = 0.0, perf_counter()
    for frame in frames:
        detect(frame)
    seconds = perf_counter() - start
    to_ms = 1000 / len(frames)
    return {"total_ms": to_ms * seconds, "outside_ms": to_ms * (seconds - stopwatch.seconds)}


def ultralytics(model, frames_file):
    arguments = model.file, frames_file, str(DEFAULT_THRESHOLD), str(NMS_OVERLAP)
    done = subprocess.run(
        [ULTRALYTICS_PYTHON, "-c", ULTRALYTICS, *arguments],
        capture_output=True,
        text=True,
        cwd=HERE.parent,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return {"outside_ms": float(done.stdout.split()[-1])}


def require_same_work(model, frames):
    """The script decodes our input, as a dynamic quantiser magnifies its last bit's rounding."""
    detector, (plain, _) = Detector(model, threads=1), plain_script(model)
    for frame in frames:
        found, image = detector.detect(frame), detector.input_tensor()
        np.testing.assert_allclose(image, plain_input(model, frame)[0], atol=1e-5)
        boxes, scores = plain(frame, image)
        np.testing.assert_allclose(found.scores.max(initial=0), scores.max(initial=0), atol=1e-5)
        if model.arithmetic != "int8":  # whose scores tie, and then each side keeps another box
            np.testing.assert_allclose(np.sort(found.xyxy, 0), np.sort(boxes, 0), atol=0.01)


def compare(model, frames, frames_file):
    our_side, plain_side = ours(model), plain_script(model)
    require_same_work(model, frames)
    for detect, _ in (our_side, plain_side):
        detect(frames[0])
    sides = {
        "ours": partial(timed, *our_side, frames),
        "plain": partial(timed, *plain_side, frames),
    }
    lines = [
        ("plain", "total_ms", "a plain script"),
        ("plain", "outside_ms", "  outside inference"),
    ]
    if ULTRALYTICS_PYTHON.exists() and model.origins.get("family") == "the model's metadata":
        sides["ultralytics"] = partial(ultralytics, model, frames_file)
        lines.append(("ultralytics", "outside_ms", "Ultralytics, outside inference"))
    results = take_turns(sides)
    print(f"{Path(model.file).name}. Our time over that of:")
    for side, key, title in lines:
        a, b = column(results["ours"], key), column(results[side], key)
        print(f"  {title:32}{ratio(a, b)}: {median(a):.2f} ms against {median(b):.2f}", flush=True)


def main(photos=DATA / "detectors/coco/images", *targets):
    if not Path(photos).exists():
        print('Left out: give `make bench BENCH_FRAME_TO_BOXES="PHOTOS DETECTOR..."`.')
        return
    folders = [DATA / "detectors" / name for name in ("yolox", "ultralytics")]
    frames = take_frames(str(photos), (640, 480), FRAMES)
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, frames)
        for model in models_of(
            *targets or [DATA / "not-classifiers/ssd_detector.tflite", *folders]
        ):
            compare(model, frames, file.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
