"""Times each node with ONNX Runtime's profiler, after the runtime has fused the graph."""

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from edge.records.model import Model
from edge.runtimes.onnxruntime.session import bind, open_inference, session_options
from edge.runtimes.session import Array, Operator, Step, Trace, precision_of

_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "Cast")


def trace(model: Model, threads: int, image: Array, runs: int) -> Trace:
    options = session_options(threads, spinning=False)
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = str(Path(folder, "profile"))
        inference = open_inference(model, options)
        session = bind(model, inference)
        session.input()[...] = image
        for _ in range(runs):
            session.invoke()
        events = json.loads(Path(inference.end_profiling()).read_bytes(), strict=False)
    steps: dict[tuple[str, str], Step] = {}
    for event in events:
        if event["cat"] == "Node" and event["name"].endswith("_kernel_time"):
            node = event["name"], event["args"].get("node_index")
            step = steps.setdefault(node, Step(_operator(event["args"]), []))
            step.times_ms.append(event["dur"] / 1000)
    in_float = Counter(
        operator.operator
        for operator, _ in steps.values()
        if operator.precision in ("fp32", "fp16") and not operator.is_conversion
    )
    return Trace(list(steps.values()), in_float)


def _operator(arguments: dict[str, Any]) -> Operator:
    name = arguments["op_name"]
    if name in _CONVERSIONS:
        return Operator(name, None, is_conversion=True)
    first_input = arguments.get("input_type_shape") or [{}]
    return Operator(name, precision_of(first_input[0]))
