"""Small pieces of messages, for every layer."""

import difflib
import re
from collections.abc import Iterable, Sequence

_RATE_UNITS = {"/min": 60, "/hour": 3600, "/day": 86400, "/week": 7 * 86400}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing if no known word is close."""
    close = difflib.get_close_matches(word[:100], list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def some_of(names: Sequence[str], shown: int = 6) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(name[:60] for name in names[:shown]) + more


def storable(name: str) -> str:
    """A file's name as text that JSON can hold, whatever bytes the file system has for it."""
    return name.encode(errors="replace").decode()


def reason_of(error: Exception) -> str:
    """A library's message, which may run to pages, as one short line."""
    return " ".join(str(error).split())[:400].rstrip(".")


def rate(fps: float) -> str:
    """In the unit that gives the shortest number: `5 fps`, `10/min` or `300/day`."""
    counts = {unit: fps * seconds for unit, seconds in _RATE_UNITS.items() if fps * seconds > 0.999}
    unit, count = min({" fps": fps, **counts}.items(), key=lambda each: len(f"{each[1]:g}"))
    return f"{count:g}{unit}"


def printable(text: str) -> str:
    """Users' text with nothing left in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def sentence(clause: str) -> str:
    """A doubt or a note, to stand on its own. A first word that may be a name keeps its case."""
    is_word = clause.partition(" ")[0].isalpha() and clause.partition(" ")[0].islower()
    return (clause[0].upper() + clause[1:] if is_word else clause).removesuffix(".") + "."
