"""Joules per image, throughput, memory and accuracy of image classifiers on a Raspberry Pi."""

import os

__version__ = "0.1.0"

# onnxruntime reads this once, when it is imported. Setting it here covers every entry point.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
