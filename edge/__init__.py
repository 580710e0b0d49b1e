"""Joules per image, throughput, memory and accuracy of image classifiers on a Raspberry Pi."""

# The table turns each runtime's telemetry off. Importing it here covers every entry point.
from edge import runtimes  # noqa: F401

__version__ = "0.1.0"
