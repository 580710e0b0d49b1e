"""Reads a FlatBuffers table by field number, since tflite-runtime ships no schema classes."""

from typing import Any

from flatbuffers import encode, number_types, packer, table

BYTE = number_types.Uint8Flags
INT32 = number_types.Int32Flags
INT64 = number_types.Int64Flags
FLOAT32 = number_types.Float32Flags


class Table:
    def __init__(self, data: memoryview, position: int | None = None) -> None:
        root = encode.Get(packer.uoffset, data, 0) if position is None else position
        self._data = data
        self._table = table.Table(data, root)

    def number(self, field: int, kind: Any) -> int:
        offset = self._offset(field)
        return int(self._table.Get(kind, self._table.Pos + offset)) if offset else 0

    def numbers(self, field: int, kind: Any) -> list[Any]:
        cells = self.bytes(field, kind.bytewidth)
        return [value for (value,) in kind.packer_type.iter_unpack(cells)]

    def bytes(self, field: int, width: int = 1) -> memoryview:
        if not (offset := self._offset(field)):
            return self._data[:0]
        start = self._table.Vector(offset)
        end = start + width * self._table.VectorLen(offset)
        if end > len(self._data):
            raise ValueError("a vector runs past the end")
        return self._data[start:end]

    def text(self, field: int) -> str:
        return str(self.bytes(field), errors="replace")

    def table(self, field: int) -> "Table | None":
        offset = self._offset(field)
        return self._at(self._table.Pos + offset) if offset else None

    def tables(self, field: int) -> list["Table"]:
        size = len(self.bytes(field, 4))
        start = self._table.Vector(self._offset(field)) if size else 0
        return [self._at(position) for position in range(start, start + size, 4)]

    def _at(self, position: int) -> "Table":
        return Table(self._data, self._table.Indirect(position))

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))
