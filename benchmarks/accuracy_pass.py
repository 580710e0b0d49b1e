"""The accuracy pass beside a plain PIL loop, and how it grows with the number of images.

Usage: python benchmarks/accuracy_pass.py CLASS_FOLDERS [MODEL_FILE]

Both sides run the same float model with the same threads on the same JPEGs, in turns.
"""

import csv
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from edge.analyse.statistics import paired_ratio
from edge.board.cpu import peak_rss_mb
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.frames.listing import list_images
from edge.runtimes import RUNTIMES
from edge.tasks.inspect import inspect_model
from edge.tasks.pipeline import probe
from edge.tasks.planner import plan_for

ROUNDS = 5
GROWTH = 10
THREADS = len(os.sched_getaffinity(0))


def plain_loop(model, paths):
    session = RUNTIMES[model.runtime].load(model, THREADS, False)
    mean, std = np.float32(model.normalization.mean), np.float32(model.normalization.std)
    answers = []
    for path in paths:
        image = Image.open(path).convert("RGB")
        image = image.resize((model.input.width, model.input.height), Image.BILINEAR)
        values = (np.asarray(image, np.float32) - mean) / std
        session.input()[0] = values.transpose(2, 0, 1) if model.input.layout == "nchw" else values
        session.invoke()
        answers.append(session.outputs[0]().argmax())
    return answers


def our_pass(model, data):
    return plan_for(model, Options(data=data)).evaluate(0, model, THREADS)


def seconds(work):
    start_s = time.perf_counter()
    work()
    return time.perf_counter() - start_s


def repeated(paths, folder):
    """A CSV that lists every image GROWTH times, under different names."""
    rows = [(folder / f"{index}{path.suffix}", path) for index, path in enumerate(paths * GROWTH)]
    for link, path in rows:
        link.symlink_to(path)
    with (folder / "set.csv").open("w", newline="") as file:
        csv.writer(file).writerows((link.name, path.parent.name) for link, path in rows)
    return folder / "set.csv"


def main(data, target="starter"):
    data = Path(data).resolve()
    paths = list_images(data)
    models = (probe(inspect_model(file, Options())) for file in resolve([target], Options()).files)
    model = next(model for model in models if model.input.dtype == "float32")
    print(f"{Path(model.file).name}, {THREADS} threads, {len(paths):,} images")

    our_pass(model, data)
    once_s, once_mb = seconds(partial(our_pass, model, data)), peak_rss_mb()
    with tempfile.TemporaryDirectory() as folder:
        grown_s = seconds(partial(our_pass, model, repeated(paths, Path(folder))))
    print(
        f"{GROWTH}x the images: {grown_s / once_s:.1f}x the time, "
        f"peak memory {once_mb:.0f} MB to {peak_rss_mb():.0f} MB"
    )

    sides = partial(plain_loop, model, paths), partial(our_pass, model, data)
    plain_s, ours_s = zip(*([*map(seconds, sides)] for _ in range(ROUNDS)), strict=True)
    ratio = paired_ratio(plain_s, ours_s)
    plain_ips, ours_ips = (len(paths) / np.mean(times_s) for times_s in (plain_s, ours_s))
    print(
        f"PIL loop {plain_ips:.0f} img/s, ours {ours_ips:.0f} img/s: "
        f"{ratio.value:.2f}x ({ratio.low:.2f} to {ratio.high:.2f}), target 2x"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
