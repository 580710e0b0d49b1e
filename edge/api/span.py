"""`edge.measure`: the joules of a block or a function."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast, overload

from edge.api.keywords import errors_in_keywords
from edge.api.shared_watch import SharedWatch, borrow_watch
from edge.config.suite import parse_options
from edge.errors import InputError
from edge.meter.watch import Lap, Usage
from edge.records.board import Basis

F = TypeVar("F", bound=Callable[..., Any])

_NO_IDLE = (
    "the board's idle watts are unknown, so there is no net energy: "
    "`edge run` with this sensor measures them"
)


class Span:
    """The whole board's energy from entry to exit, or so far. Figures are summed when read."""

    def __init__(
        self, name: str, power: str | None, on_end: Callable[["Span"], object] | None
    ) -> None:
        self.name = name
        self._power = power
        self._on_end = on_end
        self._latest: tuple[SharedWatch, Lap] | None = None
        self._open: list[tuple[SharedWatch, Lap]] = []

    @property
    def seconds(self) -> float:
        return self._taken()[1].seconds

    @property
    def basis(self) -> Basis:
        return self._taken()[0].watch.meter.basis

    @property
    def energy_j(self) -> float | None:
        """At the board's input, idle included. None where `problem` says why."""
        return self._usage().energy_j

    @property
    def net_energy_j(self) -> float | None:
        """Above the settled idle. None where `problem` says why."""
        usage, idle_w = self._usage(), self.idle_w
        if usage.energy_j is None or idle_w is None:
            return None
        return usage.energy_j - idle_w * usage.seconds

    @property
    def power_w(self) -> float | None:
        return self._usage().power_w

    @property
    def peak_power_w(self) -> float | None:
        return self._usage().peak_power_w

    @property
    def idle_w(self) -> float | None:
        return self._taken()[0].idle_w()

    @property
    def problem(self) -> str | None:
        """Why a figure is None."""
        return self._usage().problem or (_NO_IDLE if self.idle_w is None else None)

    def __enter__(self) -> Self:
        if self._open:
            raise InputError("this span is already running. Call edge.measure() for each block.")
        shared = borrow_watch(self._power)
        self._latest = (shared, shared.watch.start())
        self._open.append(self._latest)
        return self

    def __exit__(self, *_: object) -> None:
        shared, lap = self._open.pop()
        if shared.pid == os.getpid():
            lap.stop()
            shared.give_back()
            if self._on_end:
                self._on_end(self)

    def __call__(self, function: F) -> F:
        """Gives each call a span of its own. This one shows the call that ended last."""
        if inspect.isasyncgenfunction(function):
            raise InputError("an async generator cannot be decorated. Measure the loop over it.")

        def call(*args: Any, **kwargs: Any) -> Any:
            with self._for_one_call(function):
                return function(*args, **kwargs)

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with self._for_one_call(function):
                return await function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            with self._for_one_call(function):
                return (yield from function(*args, **kwargs))

        wrapper: Any = generate if inspect.isgeneratorfunction(function) else call
        wrapper = functools.wraps(function)(
            wait if inspect.iscoroutinefunction(function) else wrapper
        )
        wrapper.span = self
        return cast(F, wrapper)

    def __repr__(self) -> str:
        name = f"{self.name}: " if self.name else ""
        if not self._latest:
            return f"{name}not measured yet"
        usage = self._usage()
        if usage.energy_j is None:
            return f"{name}no energy figure, as {usage.problem}"
        return f"{name}{usage.energy_j:.4g} J in {usage.seconds:.3g} s ({usage.basis})"

    def _for_one_call(self, function: object) -> "Span":
        def ended(span: Span) -> None:
            self._latest = span._latest
            if self._on_end:
                self._on_end(span)

        return Span(self.name or getattr(function, "__name__", ""), self._power, ended)

    def _taken(self) -> tuple[SharedWatch, Lap]:
        if not self._latest:
            raise InputError(
                "nothing has been measured yet. Use the span in `with`, or call its function."
            )
        if self._latest[0].pid != os.getpid():
            raise InputError("this span began before a fork. Start a new one in this process.")
        return self._latest

    def _usage(self) -> Usage:
        return self._taken()[1].usage()


@overload
def measure(
    name: str = "", *, power: str | None = None, on_end: Callable[[Span], object] | None = None
) -> Span: ...
@overload
def measure(name: F) -> F: ...
def measure(
    name: str | F = "", *, power: str | None = None, on_end: Callable[[Span], object] | None = None
) -> Span | F:
    """A span, for a `with` block or as a decorator.

    `power` is as `--power`; without it, the settings choose. `on_end` gets each span as it ends.
    """
    if power is not None:
        with errors_in_keywords():
            power = parse_options({"power": power}).power
    return Span("", power, on_end)(name) if callable(name) else Span(name, power, on_end)
