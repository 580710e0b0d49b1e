"""Flags for the workshop's commands."""

# One FP32 file, since converting to LiteRT and quantising take most of a build's time.
QUICK = ("--runtime", "onnxruntime", "--no-int8")
