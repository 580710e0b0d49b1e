"""Whole commands and API calls on small and large inputs: wall time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import cv2
from harness import EDGE, ratio, take_turns
from networks import conv_net, detector_net

from edge.frames.source import take_frames

BRIEF = "--rounds 1 --seconds 0.05 --threads 1 --source pattern"
COMMANDS = f"""
model inspect small.onnx
model inspect large.onnx
classify small.onnx 32px.jpg --normalize unit
classify small.onnx 12mp.jpg --normalize unit
classify large.onnx 32px.jpg --normalize unit
classify wide.onnx 32px.jpg --normalize unit --labels wide.txt --top 5
classify small.onnx wide --normalize unit
detect finder 32px.jpg
detect finder 12mp
detect crowded 12mp.jpg
model quantize small.onnx --normalize unit --data photos --output small-int8
model quantize wide.onnx --normalize unit --data photos --output wide-int8
tune small.onnx --normalize unit --source pattern
tune small.onnx --normalize unit --source pattern --data photos --output tuned
measure --rounds 3 -- true
measure --rounds 3 -- head -c 1G /dev/zero
layers small.onnx
layers large.onnx
run small.onnx {BRIEF} --normalize unit --name one
run large.onnx {BRIEF}
run small.onnx {BRIEF} --normalize unit --data 12mp
run wide.onnx {BRIEF} --normalize unit --labels wide.txt --data wide.csv --name wide
run finder {BRIEF}
run many {BRIEF} --name many
report one
report many
report wide --format html
report one --format html
report many --format html
report many --output many.json
import many.json
pick many
compare many many
pick one --output picked
history
history --delete many
energy
top --once
doctor
"""
CALLS = """
edge.load("small.onnx", normalize="unit")("32px.jpg")
edge.load("large.onnx", normalize="unit")("12mp.jpg")
edge.load("wide.onnx", normalize="unit")("32px.jpg", top=20_000)
edge.load("crowded")("12mp.jpg")
edge.measure()(int)()
step = edge.measure(on_end=lambda span: span.energy_j)(int); [step() for _ in range(20_000)]
edge.run("small.onnx", rounds=1, seconds=0.05, threads=1, source="pattern")
edge.run("large.onnx", rounds=1, seconds=0.05, threads=1, source="pattern")
"""
DETECTOR_FACTS = """
detector: {family: yolov8, box_units: pixels}
preprocessing: {normalize: unit, bgr: false, resize: letterbox}
"""
CLASSES = 20_000
VARIANTS = 200
# ru_maxrss starts from the parent's, so a bare Python stands between this one and the command.
MEASURER = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def make_inputs():
    conv_net(Path("small.onnx"), width=48, classes=2)
    conv_net(Path("large.onnx"), side=8, width=1024, depth=9)
    conv_net(Path("wide.onnx"), classes=CLASSES)
    for folder in ("many", "12mp/0", "12mp/1", "wide", "photos", "finder", "crowded"):
        Path(folder).mkdir(parents=True)
    for name, side, classes in (("finder", 320, 3), ("crowded", 1280, 365)):
        detector_net(Path(f"{name}/{name}.onnx"), side, classes)
        Path(f"{name}/model.yaml").write_text(DETECTOR_FACTS)
    for index in range(VARIANTS):
        conv_net(Path(f"many/net{index}.onnx"), classes=2 + index)
    for name, size in (("32px.jpg", (32, 32)), ("12mp.jpg", (4000, 3000))):
        cv2.imwrite(name, take_frames("pattern", size, 1)[0])
    for index in range(20):
        os.link("12mp.jpg", f"12mp/{index % 2}/{index}.jpg")
    for index, photo in enumerate(take_frames("pattern", (320, 240), 400)):
        cv2.imwrite(f"photos/{index}.jpg", photo)
    for index in range(CLASSES):
        os.link("32px.jpg", f"wide/{index}.jpg")
    Path("wide.txt").write_text("".join(f"kind{index}\n" for index in range(CLASSES)))
    Path("wide.csv").write_text("".join(f"wide/{i}.jpg,kind{i}\n" for i in range(CLASSES)))


def seconds(*command):
    start_s = time.monotonic()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.monotonic() - start_s, output


def start_up():
    sides = {"help": [*EDGE, "--help"], "numpy": [sys.executable, "-c", "import numpy"]}
    results = take_turns({name: partial(seconds, *side) for name, side in sides.items()}, 20)
    ours_s, numpy_s = ([elapsed_s for elapsed_s, _ in side] for side in results.values())
    print(f"edge --help takes {median(ours_s):.3f} s, {ratio(ours_s, numpy_s)} `import numpy`")


def show(title, *command):
    elapsed_s, output = seconds(sys.executable, "-c", MEASURER, *command)
    code, peak_kib = map(int, output.split())
    ending = f" (exit {code})" if code else ""
    print(f"{elapsed_s:7.2f} s {peak_kib * 1024 / 1e6:5.0f} MB  {title}{ending}", flush=True)


def main():
    start_up()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["EDGE_HOME"] = folder
        make_inputs()
        for line in COMMANDS.strip().splitlines():
            show(f"edge {line.replace(f' {BRIEF}', '')}", *EDGE, *line.split())
        for line in CALLS.strip().splitlines():
            show(line, sys.executable, "-P", "-c", f"import edge; {line}")


if __name__ == "__main__":
    main()
