"""Runs an .onnx model on ONNX Runtime's CPU provider."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import onnxruntime

from edge.records.model import Model
from edge.runtimes.onnxruntime import RUNTIME
from edge.runtimes.session import Array, Session

_LOG_FATAL_ONLY = 4  # errors reach us as exceptions


def session_options(threads: int, spinning: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spinning)))
    return options


def load(model: Model, threads: int, spinning: bool) -> Session:
    return bind(model, open_inference(model, session_options(threads, spinning)))


def open_inference(model: Model, options: Any) -> Any:
    try:
        return onnxruntime.InferenceSession(model.file, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower base
        raise RUNTIME.refusal(model, error) from None


def bind(model: Model, inference: Any) -> Session:
    """A classifier gets one input and one output array for good, so a run allocates neither."""
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy
    input_name = inference.get_inputs()[0].name
    names = [inference.get_outputs()[index].name for index in model.outputs]
    image = np.zeros(model.input.shape, model.input.dtype)
    run = partial(inference.run, names, {input_name: image})
    try:
        results = run()
    except Exception as error:
        raise RUNTIME.refusal(model, error) from None
    if model.output_keys:
        return _through_map(run, image, model)
    if model.task != "classify":
        return _unbound(run, image, results)
    scores = results[0].copy()
    binding = inference.io_binding()
    binding.bind_ortvalue_input(input_name, wrap(image))
    binding.bind_ortvalue_output(names[0], wrap(scores))
    return Session(lambda: image, partial(inference.run_with_iobinding, binding), [lambda: scores])


def _unbound(run: Callable[[], Any], image: Array, results: list[Array]) -> Session:
    """The runtime makes the outputs, since their shapes may change with the frame."""

    def invoke() -> None:
        results[:] = run()

    views = [partial(results.__getitem__, at) for at in range(len(results))]
    return Session(lambda: image, invoke, list(views))


def _through_map(run: Callable[[], Any], image: Array, model: Model) -> Session:
    """No array can be bound to an output that is a map, so each run's is copied into one."""
    scores = np.zeros(len(model.output_keys), np.float32)
    in_class_order = itemgetter(*model.output_keys)

    def invoke() -> None:
        scores[:] = in_class_order(run()[0][0])

    return Session(lambda: image, invoke, [lambda: scores])
