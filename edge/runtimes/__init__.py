"""The table of runtimes. A new one is a folder here, and an entry in `RUNTIMES`."""

import os
import re
from pathlib import Path

from edge.runtimes import litert, ncnn, onnxruntime, openvino
from edge.runtimes.runtime import Runtime

# Where a bundle has files for several and nothing chooses, the earlier one answers.
RUNTIMES = {
    runtime.name: runtime
    for runtime in (litert.RUNTIME, onnxruntime.RUNTIME, ncnn.RUNTIME, openvino.RUNTIME)
}
MODEL_SUFFIXES = tuple(suffix for runtime in RUNTIMES.values() for suffix in runtime.suffixes)
USUAL_SUFFIXES = ".tflite, .onnx, ncnn .param or OpenVINO .xml"  # for messages

for _runtime in RUNTIMES.values():
    os.environ.update(_runtime.environment)


def runtime_by_suffix(path: Path) -> Runtime:
    """A guess, for a file that has not been read."""
    named = (runtime for runtime in RUNTIMES.values() if path.suffix.lower() in runtime.suffixes)
    return next(named, litert.RUNTIME)


def runtime_by_content(first_bytes: bytes) -> Runtime:
    """ONNX has no magic number, so it gets the files that no other format claims."""
    for runtime in RUNTIMES.values():
        if runtime.magic and re.match(runtime.magic, first_bytes, re.DOTALL):
            return runtime
    return onnxruntime.RUNTIME


def is_switched_to_fp16(runtime: str, arithmetic: str) -> bool:
    """Whether FP16 is a setting here, which makes a variant of its own, and not the file's way."""
    return arithmetic == "fp16" and runtime in RUNTIMES and bool(RUNTIMES[runtime].fp16_features)
