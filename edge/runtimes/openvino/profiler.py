"""Times each node with OpenVINO's counters, after it has fused the graph."""

from collections import Counter

from edge.records.model import Model
from edge.runtimes.openvino.session import open_request
from edge.runtimes.session import Array, Operator, Step, Trace

_CONVERSIONS = ("Convert", "FakeQuantize")
_PRECISIONS = {"f32": "fp32", "f16": "fp16", "i8": "int8", "u8": "int8"}


def trace(model: Model, threads: int, image: Array, runs: int) -> Trace:
    request = open_request(model, threads, profiled=True)
    request.get_input_tensor().data[...] = image
    for _ in range(runs):
        request.infer(share_outputs=True)
    steps = [
        # A counter holds the mean of all the runs.
        Step(_operator(node.node_type, node.exec_type), [1000 * node.real_time.total_seconds()])
        for node in request.profiling_info
        if node.status.name == "EXECUTED"
    ]
    in_float = Counter(op.operator for op, _ in steps if op.precision in ("fp32", "fp16"))
    return Trace(steps, in_float)


def _operator(name: str, kernel: str) -> Operator:
    """A kernel's name ends with the type that it computes in, as in jit_avx2_f32."""
    if name in _CONVERSIONS:
        return Operator(name, None, is_conversion=True)
    return Operator(name, _PRECISIONS.get(kernel.rpartition("_")[2].lower()))
