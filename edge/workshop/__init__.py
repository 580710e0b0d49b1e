"""Builds, trains and prunes networks. Needs the extra `workshop`."""

import os
from importlib.util import find_spec

from edge.errors import InputError

# Each library reads its switch when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "true"
os.environ["YOLO_AUTOINSTALL"] = "false"
os.environ["YOLO_VERBOSE"] = "false"


_MODULES = {
    "workshop": ("torch", "timm", "litert_torch", "onnxscript", "torch_pruning"),
    "yolo": ("ultralytics",),
}


def require(extra: str) -> None:
    """Says how to install an extra that is missing."""
    if not all(find_spec(module) for module in _MODULES[extra]):
        yolo = " EXTRAS=workshop,yolo" if extra == "yolo" else ""
        licence = " It brings in ultralytics, which is AGPL-3.0." if yolo else ""
        raise InputError(
            f"this needs the extra `{extra}`. In a checkout of edge-profiler on a laptop, run "
            f"`make workshop{yolo}` and `. .venv-workshop/bin/activate`. For a GPU, run "
            f"`pip install '.[{extra}]'` instead.{licence}"
        )
