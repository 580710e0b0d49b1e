"""LiteRT, which runs .tflite files, mostly on XNNPACK's kernels."""

import contextlib
import mmap
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from edge.runtimes.runtime import ARM_FP16, Runtime, cpu_features

if TYPE_CHECKING:
    from edge.records.model import Model

# The metadata entry that asks XNNPACK for FP16 arithmetic. A CPU without it ignores the entry.
FP16_KEY, FP16_VALUE = b"reduced_precision_support", b"fp16accfp16"


def _program(file: str, threads: int, spinning: bool, fp16: bool = False) -> list[str]:
    if fp16:
        return [
            "import numpy",
            "from ai_edge_litert import schema_py_generated as schema",
            "from ai_edge_litert.interpreter import Interpreter",
            "from ai_edge_litert.tools import flatbuffer_utils",
            f"path = {file!r}",
            "model = flatbuffer_utils.read_model(path)",
            "for buffer in model.buffers:",
            "    if buffer.data is not None:",
            '        buffer.data = numpy.frombuffer(buffer.data, "uint8")',
            "hint, entry = schema.BufferT(), schema.MetadataT()",
            f"hint.data = list({FP16_VALUE!r})",
            f"entry.name, entry.buffer = {FP16_KEY!r}, len(model.buffers)",
            "model.buffers.append(hint)",
            "model.metadata = [entry]",
            "content = bytes(flatbuffer_utils.convert_object_to_bytearray(model))",
            f"interpreter = Interpreter(model_content=content, num_threads={threads})",
            "interpreter.allocate_tensors()",
        ]
    package = "ai_edge_litert" if find_spec("ai_edge_litert") else "tflite_runtime"
    return [
        f"from {package}.interpreter import Interpreter",
        f"path = {file!r}",
        f"interpreter = Interpreter(path, num_threads={threads})",
        "interpreter.allocate_tensors()",
    ]


def _file_sets_fp16(model: "Model") -> bool:
    if ARM_FP16 in cpu_features():
        with contextlib.suppress(OSError), Path(model.file).open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return content.find(FP16_VALUE) >= 0
    return False


RUNTIME = Runtime(
    name="litert",
    title="LiteRT",
    short_title="LiteRT",
    format_name="LiteRT",
    suffixes=(".tflite", ".lite"),
    package="ai-edge-litert",
    import_name="ai_edge_litert",
    program=_program,
    quantizes=True,
    fp16_features=(ARM_FP16,),
    file_sets_fp16=_file_sets_fp16,
    magic=rb"....TFL3",
    uses_xnnpack=True,
    advice={"HARD_SWISH": "A network with ReLU or ReLU6 in place of hard-swish stays in XNNPACK."},
)
