"""Top-1 through the product's decoding and resize, beside Pillow's, which training recipes use.

Usage: python benchmarks/resize_accuracy.py CLASS_FOLDERS [MODEL]
"""

import sys
from pathlib import Path
from statistics import fmean

import numpy as np
from harness import CORES, models_of
from PIL import Image

from edge.config.suite import Options
from edge.frames.images import read_image
from edge.tasks.classify.classifier import Classifier
from edge.tasks.planner import plan_for


def main(data, target="starter"):
    for model in models_of(target):
        plan = plan_for(model, Options(data=Path(data)))
        match, classifier = plan.matches[0], Classifier(model, CORES)
        size = model.input.width, model.input.height
        ours, pillows = [], []
        for file, truth in zip(plan.files, plan.data.truth, strict=True):
            right = match.outputs[match.of_data[truth]]
            resized = Image.open(plan.root / file).convert("RGB").resize(size, Image.BILINEAR)
            frames = read_image(plan.root / file, classifier.decode_size()), np.asarray(resized)
            for hits, frame in zip((ours, pillows), frames, strict=True):
                hits.append(classifier.classify(frame, 1)[0].index in right)
        print(
            f"{Path(model.file).name}: ours {fmean(ours):.2%}, Pillow {fmean(pillows):.2%}, "
            f"{100 * (fmean(ours) - fmean(pillows)):+.2f} points on {len(ours):,} photos"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
