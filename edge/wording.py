"""Small pieces of messages, for every layer."""

import re
from collections.abc import Iterable, Sequence

LARGE_GAP = 1.5  # from this ratio on, a gap is a factor and not a percentage
_RATE_UNITS = {"/min": 60, "/hour": 3600, "/day": 86400, "/week": 7 * 86400}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing if no known word is close."""
    import difflib  # here, to keep it out of every program's start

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


def gap(ratio: float, spread: float = 0.0, is_brief: bool = False) -> str:
    """Such as "3% less" or "2.3 times more". `spread` is its interval's width, over the ratio."""
    factor, side = max(ratio, 1 / ratio), "less" if ratio < 1 else "more"
    if factor < LARGE_GAP:
        share = abs(ratio - 1)
        return f"{share:.0%} {side}" if share >= 0.01 else f"under 1% {side}"
    is_rough = factor >= 9.95 or factor * spread >= 1
    rounded = float(f"{factor:.2g}")
    # Rounding 1.6 up to 2 would mislead, however rough it is.
    number = f"{rounded if rounded < 3 else round(rounded):g}" if is_rough else f"{rounded:.1f}"
    if is_brief:
        return f"{number}× {side}"
    return f"{'about ' if is_rough else ''}{number} times {side}"
