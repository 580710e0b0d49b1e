"""Runs a .tflite model on LiteRT."""

from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from edge.records.model import Model
from edge.runtimes.litert import FP16_KEY, FP16_VALUE, RUNTIME
from edge.runtimes.session import Session


def load(model: Model, threads: int, spinning: bool) -> Session:
    """XNNPACK has no setting for `spinning`."""
    interpreter = open_interpreter(model, threads)
    details = interpreter.get_output_details()

    def invoke_afresh() -> None:
        interpreter.reset_all_variables()
        interpreter.invoke()

    return Session(
        input=interpreter.tensor(interpreter.get_input_details()[0]["index"]),
        invoke=invoke_afresh if model.stateful else interpreter.invoke,
        outputs=[interpreter.tensor(details[each]["index"]) for each in model.outputs],
    )


def open_interpreter(model: Model, threads: int) -> Any:
    try:
        if model.arithmetic == "fp16":
            interpreter = Interpreter(
                model_content=asking_for_fp16(model.file), num_threads=threads
            )
        else:
            interpreter = Interpreter(model_path=model.file, num_threads=threads)
        image = interpreter.get_input_details()[0]
        if tuple(image["shape"]) != model.input.shape:
            interpreter.resize_tensor_input(image["index"], model.input.shape)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise RUNTIME.refusal(model, error) from None
    return interpreter


def asking_for_fp16(file: str) -> bytes:
    """The file with the hint as its only metadata. The Interpreter has no setting for FP16."""
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    model: Any = flatbuffer_utils.read_model(file)
    for buffer in model.buffers:  # anything but an array is packed a byte at a time
        buffer.data = None if buffer.data is None else np.frombuffer(buffer.data, np.uint8)
    hint: Any = schema.BufferT()
    entry: Any = schema.MetadataT()
    hint.data = list(FP16_VALUE)
    entry.name, entry.buffer = FP16_KEY, len(model.buffers)
    model.buffers.append(hint)
    model.metadata = [entry]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
