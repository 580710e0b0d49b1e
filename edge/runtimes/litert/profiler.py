"""Times each operator with LiteRT's profiler, which only its C interface offers.

The library ships in the ai-edge-litert wheel. Nothing is freed here: call this in a worker.
"""

import ctypes
import importlib.util
import os
import re
import tempfile
from collections import Counter
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from edge.errors import DeviceError
from edge.records.model import Model
from edge.runtimes.litert.session import asking_for_fp16, open_interpreter
from edge.runtimes.session import Array, Operator, Step, Trace, precision_of

_CPU = 1
_LOCK_FOR_WRITING = 1
_BUILTIN_EVENT, _DELEGATE_EVENTS = 2, (4, 8)
_FIRST = c_size_t(0)  # the signature, or its input
_TYPE_BYTES = 256  # more than a LiteRtRankedTensorType takes
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "CAST", "Convert")
_XNNPACK_TYPES = {"F32": "fp32", "PF32": "fp32", "F16": "fp16", "PF16": "fp16"}
_KEEP = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: None)


class _Event(ctypes.Structure):
    """ProfiledEventData, of litert_profiler_event.h."""

    _fields_ = (
        ("tag", c_char_p),
        ("kind", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("node", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


def trace(model: Model, threads: int, image: Array, runs: int) -> Trace:
    if model.stateful:
        raise DeviceError(
            "LiteRT's profiler cannot run a model that keeps state between images, such as an "
            "LSTM. `edge run` times it as a whole."
        )
    nodes = _nodes(model)
    profiled = _ProfiledModel(model, threads, image)
    profiled.run()  # the first run also allocates
    steps: dict[tuple[int, str], Step] = {}
    for _ in range(runs):
        timed = [(op, event) for event in profiled.run() if (op := _operator(event, nodes))]
        for position, (operator, event) in enumerate(timed):
            step = steps.setdefault((position, operator.operator), Step(operator, []))
            step.times_ms.append(event.elapsed_us / 1000)
    in_float = Counter(node.operator for node in nodes if node.precision in ("fp32", "fp16"))
    return Trace(list(steps.values()), in_float)


def _nodes(model: Model) -> list[Operator]:
    """The file's operators, by index, then one for each run of them that XNNPACK took."""
    interpreter = open_interpreter(model, threads=1)
    dtypes = {t["index"]: t["dtype"].__name__ for t in interpreter.get_tensor_details()}
    nodes = []
    for node in interpreter._get_ops_details():
        name = node["op_name"]
        has_precision = name not in (*_CONVERSIONS, "DELEGATE")
        precision = precision_of(dtypes.get(i, "") for i in node["outputs"] if has_precision)
        nodes.append(Operator(name, precision, name in _CONVERSIONS, in_xnnpack=False))
    return nodes


def _operator(event: _Event, nodes: list[Operator]) -> Operator | None:
    tag = event.tag.decode(errors="replace")
    if event.kind in _DELEGATE_EVENTS:
        # Such as "Convolution (NHWC, QC8) IGEMM".
        types = re.findall(r"\b(P?F32|P?F16|P?Q[SUCDP]U?8)\b", tag)
        name = " ".join(re.sub(r"\(.*\)", "", tag).split())
        is_conversion = name in _CONVERSIONS
        precision = _XNNPACK_TYPES.get(types[0], "int8") if types and not is_conversion else None
        return Operator(name, precision, is_conversion, in_xnnpack=True)
    if event.kind != _BUILTIN_EVENT or "delegate" in tag.lower() or event.subgraph:
        return None
    is_known = event.node < len(nodes) and nodes[event.node].operator == tag
    return nodes[event.node] if is_known else Operator(tag, None, in_xnnpack=False)


class _ProfiledModel:
    def __init__(self, model: Model, threads: int, image: Array) -> None:
        self._library = _library()
        self._environment = self._get("CreateEnvironment", 0, None)
        file = self._open(model)
        self._signature = self._get("GetModelSignature", file, _FIRST)
        options = self._options(threads)
        self._model = self._get("CreateCompiledModel", self._environment, file, options)
        self._resize(image)
        self._settle_output_shapes()
        self._inputs, self._outputs = self._buffers("Input"), self._buffers("Output")
        self._fill(c_void_p(self._inputs[0]), image)
        self._profiler = self._get("CompiledModelGetProfiler", self._model)

    def run(self) -> list[_Event]:
        self._call("StartProfiler", self._profiler)  # which forgets the run before
        buffers = [(c_size_t(len(side)), side) for side in (self._inputs, self._outputs)]
        self._call("RunCompiledModel", self._model, _FIRST, *buffers[0], *buffers[1])
        count = self._get("GetNumProfilerEvents", self._profiler).value or 0
        events = (_Event * count)()
        self._call("GetProfilerEvents", self._profiler, count, events)
        return list(events)

    def _open(self, model: Model) -> c_void_p:
        if model.arithmetic != "fp16":
            return self._get("CreateModelFromFile", self._environment, os.fsencode(model.file))
        with tempfile.NamedTemporaryFile(suffix=".tflite") as hinted:
            hinted.write(asking_for_fp16(model.file))
            hinted.flush()
            return self._get("CreateModelFromFile", self._environment, os.fsencode(hinted.name))

    def _options(self, threads: int) -> c_void_p:
        options = self._get("CreateOptions")
        self._call("SetOptionsHardwareAccelerators", options, _CPU)
        cpu = b"num_threads = %d\n" % threads
        # LiteRT keeps pointers to these. Releases differ in which name the CPU's settings have.
        self._settings = {
            b"runtime_options_string": b"enable_profiling = true\n",
            b"cpu_options": cpu,
            b"xnnpack": cpu,
        }
        for name, text in self._settings.items():
            entry = self._get("CreateOpaqueOptions", name, text, _KEEP)
            self._call("AddOpaqueOptions", options, entry)
        return options

    def _resize(self, image: Array) -> None:
        shape = (c_int * image.ndim)(*image.shape)
        arguments = (self._model, _FIRST, _FIRST, shape, c_size_t(image.ndim))
        self._call("CompiledModelResizeInputTensorNonStrict", *arguments)

    def _settle_output_shapes(self) -> None:
        """A file need not state them: SSD's post-processing operator sets its own."""
        count = self._get("GetNumSignatureOutputs", self._signature).value or 0
        layouts = ctypes.create_string_buffer(count * _TYPE_BYTES)
        arguments = (self._model, _FIRST, c_size_t(count), layouts, ctypes.c_bool(True))
        self._call("GetCompiledModelOutputTensorLayouts", *arguments)

    def _buffers(self, side: str) -> "ctypes.Array[c_void_p]":
        buffers = []
        count = self._get(f"GetNumSignature{side}s", self._signature).value or 0
        for index in map(c_size_t, range(count)):
            tensor = self._get(f"GetSignature{side}TensorByIndex", self._signature, index)
            kind = ctypes.create_string_buffer(_TYPE_BYTES)
            self._call("GetRankedTensorType", tensor, kind)
            if side == "Input":  # the layout follows the element type, and may have been resized
                layout = byref(kind, ctypes.sizeof(c_int))
                self._call("GetCompiledModelInputTensorLayout", self._model, _FIRST, index, layout)
            needs = self._get(
                f"GetCompiledModel{side}BufferRequirements", self._model, _FIRST, index
            )
            arguments = (self._environment, kind, needs)
            buffers.append(self._get("CreateManagedTensorBufferFromRequirements", *arguments))
        return (c_void_p * count)(*buffers)

    def _fill(self, buffer: c_void_p, image: Array) -> None:
        size_bytes = self._get("GetTensorBufferSize", buffer).value or 0
        address = c_void_p()
        self._call("LockTensorBuffer", buffer, byref(address), _LOCK_FOR_WRITING)
        ctypes.memmove(address, image.tobytes(), min(size_bytes, image.nbytes))
        self._call("UnlockTensorBuffer", buffer)

    def _get(self, name: str, *arguments: Any) -> c_void_p:
        """Calls a function whose last argument receives a handle or a count."""
        result = c_void_p()
        self._call(name, *arguments, byref(result))
        return result

    def _call(self, name: str, *arguments: Any) -> None:
        function = getattr(self._library, f"LiteRt{name}", None)
        if function is None:
            raise _too_old()
        if status := function(*arguments):
            raise DeviceError(
                "LiteRT's profiler takes fewer models than LiteRT itself, and refuses this one "
                f"({name}, status {status}). `edge run` times it as a whole."
            )


def _library() -> ctypes.CDLL:
    package = importlib.util.find_spec("ai_edge_litert")
    path = Path(package.origin).with_name("libLiteRt.so") if package and package.origin else None
    if path is None or not path.exists():
        raise _too_old()
    return ctypes.CDLL(str(path))


def _too_old() -> DeviceError:
    return DeviceError("this LiteRT has no profiler. Run `pip install --upgrade ai-edge-litert`.")
