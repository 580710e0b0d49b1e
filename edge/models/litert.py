"""Runs a .tflite model on LiteRT."""

from typing import Any

from edge.models.session import Session, import_litert, refusal
from edge.records.model import Model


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
    interpreter_type = import_litert("ai_edge_litert.interpreter").Interpreter
    try:
        interpreter = interpreter_type(model_path=model.file, num_threads=threads)
        image = interpreter.get_input_details()[0]
        if tuple(image["shape"]) != model.input.shape:
            interpreter.resize_tensor_input(image["index"], model.input.shape)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise refusal(model, "LiteRT", error) from None
    return interpreter
