"""Runs a model on OpenVINO's CPU plugin."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import openvino

from edge.errors import InputError, OutOfScopeError
from edge.records.model import Model
from edge.runtimes import runtime_by_suffix
from edge.runtimes.openvino import RUNTIME, settings
from edge.runtimes.session import Array, Session


def load(model: Model, threads: int, spinning: bool) -> Session:
    """OpenVINO has no setting for `spinning`."""
    request = open_request(model, threads)
    image = request.get_input_tensor().data
    infer = partial(request.infer, share_outputs=True)

    def infer_afresh() -> None:
        request.reset_state()
        infer()

    def view(index: int) -> Callable[[], Array]:
        # Asked for each time, since an output whose shape varies gets a new buffer.
        return lambda: request.get_output_tensor(index).data

    invoke = infer_afresh if model.stateful else infer
    return Session(lambda: image, invoke, list(map(view, model.outputs)))


def open_request(model: Model, threads: int, profiled: bool = False) -> Any:
    fp16 = model.arithmetic == "fp16"
    core = openvino.Core()
    try:
        network = core.read_model(model.file)
        if network.input().partial_shape.is_dynamic:
            network.reshape(list(model.input.shape))
        compiled = core.compile_model(
            network, "CPU", settings(threads, fp16) | {"PERF_COUNT": profiled}
        )
        request = compiled.create_infer_request()
    except Exception as error:  # its readers' errors share no narrower base
        raise _refusal(model, error) from None
    # It takes the setting as a hint, and may choose BF16 instead.
    if fp16 and compiled.get_property("INFERENCE_PRECISION_HINT") != openvino.Type.f16:
        raise OutOfScopeError("OpenVINO has no FP16 arithmetic on this CPU.")
    image, scores = request.get_input_tensor().data, compiled.output(model.output_index)
    is_dequantised = model.output_scale and scores.element_type.is_real()
    if is_dequantised or (image.shape, image.dtype.name) != (model.input.shape, model.input.dtype):
        raise _refusal(model, RuntimeError("it changes the type or shape of the input or output"))
    return request


def _refusal(model: Model, error: Exception) -> InputError:
    file = Path(model.file)
    if file.suffix.lower() not in RUNTIME.reads:
        return RUNTIME.refusal(model, error)
    return OutOfScopeError(
        f"OpenVINO cannot take {file}, as it reads only some {file.suffix} files. "
        f"Run it on {runtime_by_suffix(file).title}."
    )
