"""ONNX Runtime, which runs .onnx files."""

import contextlib
import os
import re
from pathlib import Path

from edge.runtimes.runtime import ARM_FP16, Runtime, cpu_features

# A graph that keeps its weights elsewhere is small, and names each file under the key "location".
_LARGEST_BARE_GRAPH_BYTES = 16e6
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
_USE_RELU = "A network with ReLU or ReLU6 in place of hard-swish stays in INT8."


def _program(file: str, threads: int, spinning: bool, fp16: bool = False) -> list[str]:
    """Only the file decides its arithmetic."""
    return [
        "import os",
        'os.environ["ORT_DISABLE_TELEMETRY"] = "1"',
        "import onnxruntime",
        "options = onnxruntime.SessionOptions()",
        f"options.intra_op_num_threads = {threads}",
        f'options.add_session_config_entry("session.intra_op.allow_spinning", "{spinning:d}")',
        f"path = {file!r}",
        'session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])',
    ]


def _weight_files(model: Path) -> list[Path]:
    content = b""
    with contextlib.suppress(OSError):
        if model.is_file() and model.stat().st_size <= _LARGEST_BARE_GRAPH_BYTES:
            content = model.read_bytes()
    names = {content[at.end() : at.end() + at[1][0]] for at in _LOCATION.finditer(content)}
    return [model.parent / os.fsdecode(name) for name in sorted(names) if b"\0" not in name]


RUNTIME = Runtime(
    name="onnxruntime",
    title="ONNX Runtime",
    short_title="ORT",
    format_name="ONNX",
    suffixes=(".onnx", ".ort"),
    package="onnxruntime",
    import_name="onnxruntime",
    program=_program,
    quantizes=True,
    # Elsewhere it casts such a file's values to FP32.
    file_sets_fp16=lambda model: model.precision == "fp16" and ARM_FP16 in cpu_features(),
    weight_files=_weight_files,
    environment={"ORT_DISABLE_TELEMETRY": "1"},
    uses_all_cores=True,
    spins=True,
    advice={
        "HardSigmoid": _USE_RELU,
        "HardSwish": _USE_RELU,
        "Conv": "Unless those convolutions were left in float on purpose, quantise with QUInt8 "
        "activations.",
    },
)
