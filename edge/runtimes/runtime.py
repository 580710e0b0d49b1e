"""What the rest of edge knows of a runtime. The daemon imports this, so it loads nothing heavy."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from edge.errors import DeviceError, InputError
from edge.wording import reason_of

if TYPE_CHECKING:
    from edge.records.model import Model, Size
    from edge.runtimes.graph import Graph
    from edge.runtimes.session import Array, Session, Trace


class Runtime(NamedTuple):
    """A folder's descriptor. The folder's other modules are imported when they are needed."""

    name: str  # its folder, and its name in JSON
    title: str
    short_title: str  # for a narrow column
    format_name: str
    suffixes: tuple[str, ...]  # the usual one first
    package: str  # what pip installs
    # The lines that load a file in the user's own program, given the threads and spinning.
    program: Callable[[str, int, bool], list[str]]
    magic: bytes | None = None  # a regular expression for the start of its files
    # Finds the weights that a file keeps beside it, without the graph reader.
    weight_files: Callable[[Path], list[Path]] = lambda _: []
    environment: Mapping[str, str] = {}  # set before the runtime is imported
    uses_all_cores: bool = False  # by default: a thread for each physical core, instead of one
    spins: bool = False  # its idle threads busy-wait by default, and that can be turned off
    uses_xnnpack: bool = False
    advice: Mapping[str, str] = {}  # operator -> what to do when it falls off the fast path

    @property
    def modules(self) -> tuple[str, ...]:
        """What a timing worker imports."""
        return (f"{__package__}.{self.name}.session",)

    def load(self, model: Model, threads: int, spinning: bool) -> Session:
        from edge.runtimes.session import silenced_stderr

        with silenced_stderr():
            return cast("Session", self._module("session").load(model, threads, spinning))

    def read_graph(self, path: Path, size: Size | None) -> Graph:
        """`size` fills a dynamic height and width, so that the shapes inside can be worked out."""
        return cast("Graph", self._module("graph").read_graph(path, size))

    def trace(self, model: Model, threads: int, image: Array, runs: int) -> Trace:
        """Times each operator."""
        if not Path(__file__).with_name(self.name).joinpath("profiler.py").exists():
            raise DeviceError(f"{self.title} has no profiler. `edge run` times the whole model.")
        return cast("Trace", self._module("profiler").trace(model, threads, image, runs))

    def refusal(self, model: Model, error: Exception) -> InputError:
        return InputError(
            f"{self.title} cannot run {model.file}: {reason_of(error)}. "
            "Export it again with standard operators, or upgrade the runtime."
        )

    def _module(self, part: str) -> Any:
        try:
            return importlib.import_module(f"{__package__}.{self.name}.{part}")
        except ImportError as error:
            raise DeviceError(
                f"{self.title} cannot be imported: {error}. Run `pip install {self.package}`."
            ) from None
