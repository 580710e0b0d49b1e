"""The outcome of one check."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    check: str
    # info: something optional is absent. warn: figures may suffer. fail: runs will go wrong.
    status: Literal["ok", "info", "warn", "fail"]
    detail: str  # for a problem, its cause and the fix
    fix: str | None = None  # a command or a setting to paste, where the detail gives none
