"""Runs a .param model on ncnn, which reports failures by status and trusts its input blindly."""

import ctypes
import importlib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from edge.errors import InputError, OutOfScopeError
from edge.records.model import Model
from edge.runtimes.ncnn import FP16_OPTIONS, SPIN_COUNT, SPIN_VARIABLE
from edge.runtimes.runtime import bin_beside
from edge.runtimes.session import Array, Session

_OMP_PAUSE_HARD = 2


def _import_with_brief_spinning() -> Any:
    """Its own copy of libgomp reads the count as it loads. Other libraries keep theirs."""
    before = os.environ.get(SPIN_VARIABLE)
    os.environ[SPIN_VARIABLE] = str(SPIN_COUNT)
    try:
        return importlib.import_module("ncnn")
    finally:
        del os.environ[SPIN_VARIABLE]
        if before is not None:
            os.environ[SPIN_VARIABLE] = before


ncnn = _import_with_brief_spinning()
# A forked child would wait for ever for libgomp's threads. Once ended, they restart on demand.
if _end_threads := getattr(ctypes.CDLL(ncnn.ncnn.__file__), "omp_pause_resource_all", None):
    os.register_at_fork(before=partial(_end_threads, _OMP_PAUSE_HARD))


def load(model: Model, threads: int, spinning: bool) -> Session:
    """`spinning` cannot be turned on: it is settled for the process when ncnn is imported."""
    fp16 = model.arithmetic == "fp16"
    if fp16 and not ncnn.cpu_support_arm_asimdhp():  # it would only store values in FP16
        raise OutOfScopeError("ncnn has no FP16 arithmetic on this CPU.")
    net = open_net(Path(model.file), threads, fp16)
    image = new_mat(model.input.shape)
    pixels = with_batch_axis(image)
    source, blobs = net.input_indexes()[0], output_blobs(net)
    wanted = list(enumerate(blobs[each] for each in model.outputs))
    results = [ncnn.Mat() for _ in wanted]

    def invoke() -> None:
        extractor = net.create_extractor()  # a used one would answer from its cache
        extractor.input(source, image)
        for position, blob in wanted:
            status, results[position] = extractor.extract(blob)
            if status:
                raise RuntimeError(f"a layer gave status {status}")

    def view(position: int) -> Callable[[], Array]:
        return lambda: with_batch_axis(results[position])

    return Session(lambda: pixels, invoke, [view(position) for position, _ in wanted])


def open_net(path: Path, threads: int, fp16: bool) -> Any:
    net = open_layers(path, threads, fp16)
    weights = bin_beside(path)[0]
    if net.load_model(os.fsencode(weights)):
        raise damaged(path, f"{weights.name} is missing, or does not hold its weights")
    return net


def open_layers(path: Path, threads: int = 1, fp16: bool = False) -> Any:
    """A net without its weights."""
    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in FP16_OPTIONS:  # all are on by default
        setattr(net.opt, option, fp16)
    if net.load_param(os.fsencode(path)):
        raise damaged(path, "its list of layers is damaged")
    return net


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"ncnn cannot run {path}: {cause}. Copy both files again, from one export.")


def output_blobs(net: Any) -> list[int]:
    """In the order of the source's outputs, which pnnx keeps in their names: out0, out1..."""
    blobs = dict(zip(net.output_names(), net.output_indexes(), strict=True))
    if all(re.fullmatch(r"out\d+", name) for name in blobs):
        return [blobs[name] for name in sorted(blobs, key=lambda name: int(name[3:]))]
    return list(blobs.values())


def new_mat(shape: tuple[int, ...]) -> Any:
    """Zeros in memory that ncnn owns, so that a layer which works in place copies them first."""
    mat = ncnn.Mat(*reversed(shape[1:]))
    mat.fill(0.0)
    return mat


def with_batch_axis(mat: Any) -> Array:
    values: Array = mat.numpy()[None]
    return values
