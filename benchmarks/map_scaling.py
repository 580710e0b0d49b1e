"""How the time and the peak memory of a detector's mAP grow with ten times the images.

Usage: python benchmarks/map_scaling.py [DETECTOR SET [IMAGES]]

The set's photos are repeated to IMAGES (300), and to ten times that. Each size runs in a fresh
process, which reads the set, scores it and takes the interval. The channel order is stated, since
the search for it looks at no more than 300 images of any set.
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import msgspec
from harness import CORES, HERE, models_of

from edge.board.cpu import peak_rss_mb
from edge.config.suite import Options
from edge.frames.images import read_image
from edge.tasks.detect.scores import figures
from edge.tasks.detect.sets import load_box_set
from edge.tasks.detect.sets.upright import UprightObjects
from edge.tasks.planner import plan_for

DETECTORS = HERE.parents[1] / "shared/data/detectors"
GROWTH = 10


def repeated(data, count, folder):
    """A COCO set of `count` links to the photos."""
    upright, images, annotations = UprightObjects(data), [], []
    sizes = [read_image(data.root / file).shape[1::-1] for file in data.files[:count]]
    for number in range(count):
        own = number % len(sizes)
        link = folder / f"{number}{Path(data.files[own]).suffix}"
        link.symlink_to(data.root / data.files[own])
        images.append({"id": number, "file_name": link.name})
        annotations += [
            {
                "image_id": number,
                "category_id": int(of_class),
                "bbox": (box * (sizes[own] * 2)).tolist(),
                "iscrowd": int(is_crowd),
            }
            for box, of_class, is_crowd in zip(*upright.of(own), strict=True)
        ]
    categories = [{"id": at, "name": name} for at, name in enumerate(data.classes)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "set.json").write_text(json.dumps(content))
    return folder / "set.json"


def measure(model, file):
    start_s = time.perf_counter()
    plan = plan_for(model, Options(data=file))
    _, evaluation = plan.evaluate(0, model, CORES)
    scored_s = time.perf_counter()
    value = figures(evaluation)["detection"].map
    end_s, stored_kb = time.perf_counter(), len(msgspec.json.encode(evaluation)) / 1000
    print(
        f"{plan.image_count:,} images: mAP {value:.3f} in {end_s - start_s:.1f} s, of which "
        f"{end_s - scored_s:.2f} s for the figures; peak {peak_rss_mb():.0f} MB; "
        f"{stored_kb:.0f} kB stored",
        flush=True,
    )
    return end_s - start_s, peak_rss_mb()


def main(target=DETECTORS / "yolox/yolox_nano.onnx", data=DETECTORS / "coco", images=300):
    if not Path(data).exists():
        print('Left out: give `make bench BENCH_MAP_SCALING="DETECTOR SET"`.')
        return
    model = models_of(target)[0]
    model = msgspec.structs.replace(model, stated=[*model.stated, "channel order"])
    print(f"{Path(model.file).name}, {CORES} threads", flush=True)
    results = []
    for count in (int(images), GROWTH * int(images)):
        fresh = ProcessPoolExecutor(1, get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh:
            file = repeated(load_box_set(Path(data)), count, Path(folder))
            results.append(fresh.submit(measure, model, file).result())
    (once_s, once_mb), (grown_s, grown_mb) = results
    print(f"{GROWTH}x the images: {grown_s / once_s:.1f}x the time, {grown_mb - once_mb:+.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
