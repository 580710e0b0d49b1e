"""Joules per image, throughput, memory and accuracy of image models on a Raspberry Pi.

`load` gives a model to call, `measure` the joules of a block, and `run` a whole benchmark.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# The table turns each runtime's telemetry off. Importing it here covers every entry point.
from edge import runtimes  # noqa: F401
from edge.errors import DeviceError, EdgeError, InputError

__version__ = "0.1.0"
__all__ = [
    "DeviceError",
    "Document",
    "EdgeError",
    "InputError",
    "LoadedModel",
    "Prediction",
    "Span",
    "load",
    "measure",
    "run",
]

if TYPE_CHECKING:
    from edge.api.benchmark import run
    from edge.api.model import LoadedModel, load
    from edge.api.span import Span, measure
    from edge.records.results import Document
    from edge.tasks.answers import Prediction
else:
    _HOMES = {
        "Document": "edge.records.results",
        "LoadedModel": "edge.api.model",
        "Prediction": "edge.tasks.answers",
        "Span": "edge.api.span",
        "load": "edge.api.model",
        "measure": "edge.api.span",
        "run": "edge.api.benchmark",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'edge' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
