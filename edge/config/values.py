"""Option values as people type them, in a flag or a suite. A ValueError says what is wanted."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from edge.records.model import Channels, Size
from edge.runtimes import RUNTIMES

T = TypeVar("T")

_UNIT_SECONDS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    "week": 7 * 86400,
}
_MAX_SECONDS = 7 * 24 * 3600
_SLOWEST_FPS, _FASTEST_FPS = 1 / _MAX_SECONDS, 1000
_MAX_FRAME_SIDE = 8192
_MAX_INPUT_SIDE = 4096
_BY = r"\s*[x×*, ]\s*"


def number(text: str, low: float, high: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise ValueError(f"a number from {low:g} to {high:g}, with a point for decimals")
    return value


def whole(text: str, low: int, high: int) -> int:
    if not re.fullmatch(r"\+?[0-9]{1,9}(\.0*)?", text) or not low <= float(text) <= high:
        raise ValueError(f"a whole number from {low} to {high}")
    return int(float(text))


def several(text: str, parse: Callable[[str], T]) -> list[T]:
    return [
        parse(part) for part in re.split(r"[,;\s]+", re.sub(r"\s*/\s*", "/", text).strip("[]() ,;"))
    ]


def switch(text: str) -> bool:
    if text.lower() in ("true", "yes", "on", "1"):
        return True
    if text.lower() in ("false", "no", "off", "0"):
        return False
    raise ValueError("true or false")


def one_of(text: str, choices: tuple[str, ...]) -> str:
    if text.lower() not in choices:
        raise ValueError(f"one of {', '.join(choices)}")
    return text.lower()


def runtimes(text: str) -> list[str]:
    """In the table's order. `all` stands for those that are installed."""
    names = {it.short_title.lower(): name for name, it in RUNTIMES.items()}
    names |= {it.suffixes[0][1:]: it.name for it in RUNTIMES.values() if not it.is_read_by_runtime}
    asked = several(text.lower(), lambda word: one_of(names.get(word, word), (*RUNTIMES, "all")))
    return [n for n, it in RUNTIMES.items() if n in asked or ("all" in asked and it.is_installed())]


def seconds_in(text: str, usual_unit: str = "") -> float:
    """A time such as `2.5 min` in seconds, or 0 if the text is no time."""
    match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)\s*([a-z]*)", text.lower())
    return float(match[1]) * _UNIT_SECONDS.get(match[2] or usual_unit, 0) if match else 0


def duration_s(text: str) -> float:
    seconds = seconds_in(text, "s")
    if not 0.001 <= seconds <= _MAX_SECONDS:
        raise ValueError("a time of up to a week, such as 2.5, 30s or 10m")
    return seconds


def fraction(text: str) -> float:
    """A bare 5 could be 5% or 500%, so it is refused."""
    try:
        if text.endswith("%"):
            return number(text[:-1], 0, 100) / 100
        return number(text, 0, 0.999)
    except ValueError:
        raise ValueError("a percentage such as 5%, or a fraction such as 0.05") from None


def rate(text: str) -> float:
    """Frames a second, from `5`, `10/min` or `300/day`."""
    count, is_per, per = text.strip().lower().removesuffix("fps").partition("/")
    per_s = (seconds_in(per.strip()) or seconds_in(f"1{per.strip()}")) if is_per else 1
    with suppress(ValueError, ZeroDivisionError):
        if _SLOWEST_FPS <= (fps := float(count) / per_s) <= _FASTEST_FPS:
            return fps
    raise ValueError(f"a rate such as 5, 10/min or 300/day, from 1/week to {_FASTEST_FPS} a second")


def accuracy(text: str) -> float:
    try:
        value = number(text.strip().removesuffix("%"), 0, 100)
    except ValueError:
        raise ValueError("a percentage such as 90%, or a fraction such as 0.9") from None
    return round(value / 100, 12) if "%" in text or value > 1 else value


def frame_size(text: str) -> tuple[int, int]:
    sides = [int(side) for side in re.findall(r"[0-9]{1,9}", text)]
    if not re.fullmatch(rf"[0-9]+{_BY}[0-9]+", text.lower()) or not all(
        16 <= side <= _MAX_FRAME_SIDE for side in sides
    ):
        raise ValueError(f"a width and a height from 16 to {_MAX_FRAME_SIDE}, such as 640x480")
    return sides[0], sides[1]


def input_size(text: str) -> Size:
    try:
        sides = [
            whole(side, 1, _MAX_INPUT_SIDE) for side in re.split(_BY, text.lower(), maxsplit=1)
        ]
    except ValueError:
        raise ValueError(
            f"a side from 1 to {_MAX_INPUT_SIDE}, or a width and a height such as 192x48"
        ) from None
    return sides[0], sides[-1]


def channels(text: str, low: float) -> Channels:
    values = several(text, lambda part: number(part, low, 65535))
    if len(values) not in (1, 3):
        raise ValueError("one number, or three with commas between them")
    first, second, third = values * 3 if len(values) == 1 else values
    return first, second, third


def name(text: str) -> str:
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    if not 0 < len(text) <= 200 or not text.replace("\u200d", "").isprintable():
        raise ValueError("a name of 1 to 200 printable characters")
    return text
