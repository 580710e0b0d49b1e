"""Inspect a model file, preprocess for it and run it."""
