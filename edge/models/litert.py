"""Runs a .tflite model on LiteRT, or on tflite-runtime where that is the one installed."""

import importlib
from typing import Any

import numpy as np

from edge.errors import DeviceError
from edge.models.session import Session, refusal
from edge.records.model import Model

_PACKAGES = ("ai_edge_litert", "tflite_runtime")


def load(model: Model, threads: int, spinning: bool) -> Session:
    """XNNPACK has no setting for `spinning`."""
    interpreter = open_interpreter(model, threads)

    def invoke_afresh() -> None:
        interpreter.reset_all_variables()
        interpreter.invoke()

    return Session(
        input=interpreter.tensor(interpreter.get_input_details()[0]["index"]),
        invoke=invoke_afresh if model.stateful else interpreter.invoke,
        output=interpreter.tensor(interpreter.get_output_details()[model.output_index]["index"]),
    )


def open_interpreter(model: Model, threads: int) -> Any:
    module = _import_interpreter()
    try:
        interpreter = module.Interpreter(model_path=model.file, num_threads=threads)
        image = interpreter.get_input_details()[0]
        if tuple(image["shape"]) != model.input.shape:
            interpreter.resize_tensor_input(image["index"], model.input.shape)
        interpreter.allocate_tensors()
    except SystemError:
        raise DeviceError(
            f"{module.__package__} was built for numpy 1 and cannot work with numpy "
            f"{np.__version__}. Run `pip install ai-edge-litert`, its successor."
        ) from None
    except (ValueError, RuntimeError) as error:
        raise refusal(model, "LiteRT", error) from None
    return interpreter


def _import_interpreter() -> Any:
    reasons = []
    for package in _PACKAGES:
        try:
            return importlib.import_module(f"{package}.interpreter")
        except ImportError as error:
            reasons.append(error)
    raise DeviceError(f"LiteRT cannot be imported: {reasons[0]}. Run `pip install ai-edge-litert`.")
