"""LiteRT, which runs .tflite files, mostly on XNNPACK's kernels."""

from importlib.util import find_spec

from edge.runtimes.runtime import Runtime


def _program(file: str, threads: int, spinning: bool) -> list[str]:
    package = "ai_edge_litert" if find_spec("ai_edge_litert") else "tflite_runtime"
    return [
        f"from {package}.interpreter import Interpreter",
        f"path = {file!r}",
        f"interpreter = Interpreter(path, num_threads={threads})",
        "interpreter.allocate_tensors()",
    ]


RUNTIME = Runtime(
    name="litert",
    title="LiteRT",
    short_title="LiteRT",
    format_name="LiteRT",
    suffixes=(".tflite", ".lite"),
    package="ai-edge-litert",
    program=_program,
    magic=rb"....TFL3",
    uses_xnnpack=True,
    advice={"HARD_SWISH": "A network with ReLU or ReLU6 in place of hard-swish stays in XNNPACK."},
)
