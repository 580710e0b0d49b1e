"""Run on the emulated board: the answer of each model, runtime and arithmetic, as JSON."""

import json
import sys

import edge
from edge.runtimes import RUNTIMES

image, *cases = sys.argv[1:]
answers = {}
for case in cases:
    file, runtime, arithmetic = case.split(":")
    fp16 = arithmetic == "fp16"
    scaling = {} if "starter" in file else {"normalize": "unit"}
    model = edge.load(file, runtime=runtime, fp16=fp16, threads=1, **scaling)
    best = model(image)[0]
    answers[case] = [model.info.arithmetic, best.index, best.confidence]
    if model.info.arithmetic == "fp16":
        exec("\n".join(RUNTIMES[runtime].program(file, 1, False, fp16)), {})
print(json.dumps(answers))
