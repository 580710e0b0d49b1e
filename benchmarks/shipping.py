"""What a shipped program gets from edge, beside the scripts that it would otherwise hold.

Usage: python benchmarks/shipping.py PHOTOS

The joules come from a simulated hwmon sensor with known watts, so they test the sums alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import msgspec
from harness import CORES, EDGE, HERE, column, edge_rows, ratio, take_turns
from peers import pil_labeller

import edge
from edge.bench.prepare import POOL_FRAMES
from edge.config.targets import starter_dir
from edge.frames.listing import list_images
from edge.frames.source import take_frames

MODEL = starter_dir() / "starter_int8.tflite"
BARE_SCRIPT = """
import sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
interpreter = Interpreter(sys.argv[1], num_threads=int(sys.argv[3]))
interpreter.allocate_tensors()
source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
pixels = np.asarray(Image.open(sys.argv[2]).convert("RGB").resize(source["shape"][2:0:-1]))
interpreter.set_tensor(source["index"], (pixels ^ 128).view(source["dtype"])[None])
interpreter.invoke()
print(interpreter.get_tensor(result["index"]).argmax())
"""
OUR_SCRIPT = "import edge, sys; print(edge.load(sys.argv[1])(sys.argv[2])[0].label)"


def frames_per_second(label, frames, seconds=0.4):
    images, start_s = 0, time.monotonic()
    while (elapsed_s := time.monotonic() - start_s) < seconds:
        label(next(frames))
        images += 1
    return images / elapsed_s


def frame_to_label(model, job):
    frames = cycle(list(take_frames("pattern", (640, 480), POOL_FRAMES)))

    def reported():
        (row,) = edge_rows(MODEL, "--threads", 1, "--rounds", 1, "--seconds", 0.4)
        return row["throughput_ips"]["value"]

    ours, pillow, report = take_turns(
        {
            "ours": partial(frames_per_second, model, frames),
            "pillow": partial(frames_per_second, pil_labeller(job), frames),
            "report": reported,
        }
    ).values()
    print(f"Frame to label, 1 thread, {median(ours):.0f} img/s. edge.load's throughput over:")
    print(f"  a Pillow script's   {ratio(ours, pillow)}; target 2")
    print(f"  the report's        {ratio(ours, report, 3)}; target 0.98 to 1.02", flush=True)


def timed(*command, stdin=""):
    start_s, before = time.monotonic(), os.times()
    subprocess.run(list(map(str, command)), input=stdin.encode(), capture_output=True, check=True)
    return {"wall": time.monotonic() - start_s, "CPU": sum(os.times()[2:4]) - sum(before[2:4])}


def print_ratios(title, tops, bottoms):
    ratios = (f"{key} {ratio(column(tops, key), column(bottoms, key))}" for key in ("wall", "CPU"))
    print(f"  {title:22}{'; '.join(ratios)}", flush=True)


def many_photos(folder, job):
    paths = list(map(str, list_images(folder)))
    script = json.dumps(job | {"paths": paths, "workers": CORES})
    sides = {
        "ours": partial(timed, *EDGE, "classify", MODEL, folder),
        "pool": partial(timed, sys.executable, HERE / "peers.py", "pool", stdin=script),
    }
    ours, pool = take_turns(sides, rounds=3).values()
    print(f"{len(paths):,} photos, {median(column(ours, 'wall')):.1f} s. Target: at least 1.")
    print_ratios("pool ÷ edge classify", pool, ours)


def first_answer(photo):
    def unremembered():
        with tempfile.TemporaryDirectory() as home:
            return timed("env", f"EDGE_HOME={home}", *EDGE, "classify", MODEL, photo)

    results = take_turns(
        {
            "bare": partial(timed, sys.executable, "-c", BARE_SCRIPT, MODEL, photo, CORES),
            "edge.load": partial(timed, sys.executable, "-P", "-c", OUR_SCRIPT, MODEL, photo),
            "edge classify": partial(timed, *EDGE, "classify", MODEL, photo),
            "its first time": unremembered,
        },
        rounds=12,
    )
    bare = results.pop("bare")
    print(f"Start to first answer, over a bare script's {median(column(bare, 'wall')):.2f} s:")
    for title, times in results.items():
        print_ratios(title, times, bare)
    print("  Target: at most 1.3.")


def block_joules(sysfs):
    chip = sysfs / "class/hwmon/hwmon0"
    chip.mkdir(parents=True)
    (chip / "name").write_text("ina219")
    os.environ["EDGE_SYSFS"] = str(sysfs)

    def draw(watts):
        (chip / "draft").write_text(str(round(watts * 1e6)))
        (chip / "draft").replace(chip / "power1_input")
        return time.monotonic()

    print("A block's joules over the truth, from an idle of 3 W. Target: within 2%.")
    for steps in ([(8, 0.25)], [(8, 1)], [(8, 0.5), (4, 1), (6, 0.5)]):
        draw(3)
        time.sleep(0.1)
        with edge.measure(power="hwmon") as span:
            true_j = 0.0
            for watts, seconds in steps:
                start_s = draw(watts)
                time.sleep(seconds)
                true_j += watts * (time.monotonic() - start_s)
        draw(3)
        print(f"  {len(steps)} step(s) in {span.seconds:.2f} s: {span.energy_j / true_j - 1:+.2%}")


def main(photos):
    with tempfile.TemporaryDirectory() as home:
        os.environ["EDGE_HOME"] = home
        model = edge.load(MODEL, threads=1)
        job = msgspec.to_builtins(model.info) | {"threads": 1}
        frame_to_label(model, job)
        many_photos(Path(photos), job)
        first_answer(list_images(Path(photos))[0])
        block_joules(Path(home, "sys"))


if __name__ == "__main__":
    main(*sys.argv[1:])
