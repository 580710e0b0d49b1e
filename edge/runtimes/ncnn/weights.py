"""Finds each layer's weights in a .bin file, which has no index, by watching ncnn read it."""

import ctypes
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge.runtimes.ncnn.session import damaged, ncnn, open_layers
from edge.runtimes.session import Array

_TAG_BYTES = 4
_TAGS = {0: "float32", 0x0002C056: "float32", 0x01306B47: "float16", 0x000D4B38: "int8"}
_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Block(NamedTuple):
    """A run of values in the file, padded to four bytes."""

    offset: int
    size_bytes: int
    dtype: str

    @property
    def length(self) -> int:
        return self.size_bytes // np.dtype(self.dtype).itemsize

    def read(self, file: Path, shape: tuple[int, ...]) -> Array:
        """INT8 levels are not scaled: a fingerprint judges each channel by its own size."""
        values = np.fromfile(file, self.dtype, math.prod(shape), offset=self.offset)
        return values.reshape(shape).astype(np.float32)


class _Watcher(ncnn.DataReader):  # type: ignore[misc]
    def __init__(self, file: Any) -> None:
        super().__init__()
        self._file = file
        self.reads: list[tuple[int, int, str | None]] = []  # offset, bytes, and a tag's type

    def read(self, buffer: object, size_bytes: int) -> int:
        offset = self._file.tell()
        target = (ctypes.c_char * size_bytes).from_address(_address_in(buffer, None))
        count: int = self._file.readinto(target)
        tag = int.from_bytes(target.raw, "little") if size_bytes == _TAG_BYTES else -1
        self.reads.append((offset, size_bytes, _TAGS.get(tag)))
        return count


def blocks_by_layer(param: Path, weights: Path) -> list[list[Block]]:
    """Raises InputError unless the layers use all of the file, which ncnn does not check."""
    net = open_layers(param)
    found = []
    with weights.open("rb") as file:
        watcher = _Watcher(file)
        source = ncnn.ModelBinFromDataReader(watcher)
        for layer in net.layers():
            watcher.reads = []
            if layer.load_model(source):
                raise damaged(param, f"{weights.name} ends before the layer '{layer.name}'")
            found.append(_blocks(watcher.reads))
        if file.read(1):
            raise damaged(param, f"{weights.name} holds more weights than it has layers for")
    return found


def _blocks(reads: list[tuple[int, int, str | None]]) -> list[Block]:
    """A block is float32 unless a tag comes before it."""
    blocks, dtype = [], None
    for offset, size_bytes, tagged in reads:
        if tagged and not dtype:
            dtype = tagged
        else:
            blocks.append(Block(offset, size_bytes, dtype or "float32"))
            dtype = None
    return blocks
