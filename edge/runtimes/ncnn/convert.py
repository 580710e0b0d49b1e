"""Makes an ncnn pair from an .onnx file, with the program inside the pnnx package.

The package itself imports PyTorch, and its program does not need it.
"""

import re
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from edge.errors import DeviceError, EdgeError, InputError, explained
from edge.runtimes.files import read_graph
from edge.runtimes.ncnn.graph import unknown_layers
from edge.runtimes.onnxruntime import RUNTIME as ONNX
from edge.signals import die_with_parent
from edge.wording import some_of

PATIENCE_S = 120.0


def convert(source: Path, folder: Path, input_shape: tuple[int, ...]) -> Path:
    target = folder / f"{source.stem}.param"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # pnnx writes six more files beside its input.
        with tempfile.TemporaryDirectory(prefix=".convert-", dir=folder) as scratch:
            draft = _converted(source, Path(scratch), input_shape)
            draft.with_suffix(".bin").replace(target.with_suffix(".bin"))
            draft.replace(target)
    except OSError as error:
        raise DeviceError(explained(error)) from None
    return target


def _converted(source: Path, scratch: Path, input_shape: tuple[int, ...]) -> Path:
    (scratch / "model.onnx").symlink_to(source.absolute())
    for file in ONNX.weight_files(source):
        if file.parent == source.parent:
            shutil.copyfile(file, scratch / file.name)
    shape = ",".join(map(str, input_shape))
    try:
        status = subprocess.run(
            [_program(), "model.onnx", f"inputshape=[{shape}]f32", "fp16=0"],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE_S,
            preexec_fn=die_with_parent,
        ).returncode
    except subprocess.TimeoutExpired:
        raise _failure(source, f"the conversion took over {PATIENCE_S:g} s") from None
    draft = scratch / "model.ncnn.param"
    if status or not draft.exists():
        raise _failure(source, f"the converter stopped with no result (exit code {status})")
    draft.write_text(_with_input_shape(draft.read_text(), input_shape))
    try:
        if unknown := unknown_layers(draft):  # pnnx exits with 0 even then
            raise _failure(source, f"it has operators that ncnn lacks ({some_of(unknown)})")
        read_graph(draft)
    except (InputError, ValueError):
        raise _failure(source, "ncnn cannot run the result") from None
    return draft


def _with_input_shape(param: str, shape: tuple[int, ...]) -> str:
    """pnnx leaves it out, and without it nothing says what size the network was made for."""
    sides = "".join(f" {key}={length}" for key, length in enumerate(reversed(shape[1:])))
    return re.sub(r"(?m)^(Input +\S+ +0 1 \S+).*$", rf"\1{sides}", param)


def _program() -> Path:
    package = find_spec("pnnx")
    if not (package and package.origin):
        raise DeviceError("converting for ncnn needs pnnx. Run `pip install --no-deps pnnx`.")
    return Path(package.origin).with_name("pnnx")


def _failure(source: Path, cause: str) -> EdgeError:
    return EdgeError(
        f"pnnx cannot convert {source.name} for ncnn: {cause}. Run it on {ONNX.title}."
    )
