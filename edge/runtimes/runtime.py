"""What the rest of edge knows of a runtime. The daemon imports this, so it loads nothing heavy."""

import importlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from edge.errors import DeviceError, InputError

if TYPE_CHECKING:
    from edge.records.model import Model, Size
    from edge.runtimes.graph import Graph
    from edge.runtimes.session import Array, Session, Trace

ARM_FP16 = "asimdhp"  # as Linux names the feature

_MOST_WORDS = 20
_TRAIL = "(?s)" + "|".join(
    (
        r"\[ONNXRuntimeError\].*(?:failed:|Status Message: |, Error )",
        r"\[ONNXRuntimeError\] : \d+ : \w+ : ",
        r"\S+\.(?:h|cc|cpp):\d+ [^(]*onnxruntime::[^(]*\([^)]*\) ",  # a C++ signature
        r"(?:Exception from|Check '[^\n]*' failed at|FrontEnd API failed) [^\n]*\n",
        r"\S+\.(?:h|cc|cpp)\b(?::\d+)? ",
        r"Node number \d+ \(\w+\) failed to \w+",
    )
)


@cache
def cpu_features() -> frozenset[str]:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith(("Features", "flags")):
                return frozenset(line.partition(":")[2].split())
    return frozenset()


def bin_beside(model: Path) -> list[Path]:
    return [model.with_suffix(".bin")]


def require_bin(model: Path) -> Path:
    (weights,) = bin_beside(model)
    if not weights.is_file():
        raise InputError(f"{model} keeps its weights in {weights.name}. Copy that beside it.")
    return weights


def gist(error: Exception) -> str:
    """The one line of a runtime's error that gives the cause, without its trail of source files."""
    text = re.sub(_TRAIL, "", str(error))
    lines = [line.strip(" -") for line in text.splitlines() if line.strip(" -")]
    sentence = re.split(r"(?<=\w)\. (?=[A-Z][a-z])", lines[0])[0] if lines else ""
    words = sentence.rstrip(".:! ").split()
    return " ".join(words[:_MOST_WORDS]) + ("..." if words[_MOST_WORDS:] else "") or "nothing"


class Program(Protocol):
    """The lines that load a file in the user's own program."""

    def __call__(
        self, file: str, threads: int, spinning: bool, fp16: bool = False
    ) -> list[str]: ...


class Runtime(NamedTuple):
    """A folder's descriptor. The folder's other modules are imported when they are needed."""

    name: str  # its folder, and its name in JSON
    title: str
    short_title: str  # for a narrow column
    format_name: str
    suffixes: tuple[str, ...]  # the usual one first
    package: str  # what pip installs
    import_name: str
    program: Program
    extra: str | None = None  # ours that brings it, if the plain install does not
    reads: tuple[str, ...] = ()  # other runtimes' suffixes, which it can run too
    converts: tuple[str, ...] = ()  # suffixes that `convert` makes its own files from
    converter: str | None = None  # the package that does so
    quantizes: bool = False  # edge can make INT8 files in its format
    prefers_fp16: bool = False  # left to itself, it takes FP16 where the CPU has it
    fp16_features: tuple[str, ...] = ()  # with any of these in the CPU, it can be switched to FP16
    file_sets_fp16: Callable[["Model"], bool] = lambda _: False  # it does so unasked, on this CPU
    is_read_by_runtime: bool = False  # its graph reader has to import the runtime itself
    is_model: Callable[[Path], bool] = lambda _: True  # of a file with its suffix in a folder
    model_name: Callable[[Path], str] = lambda path: path.stem
    magic: bytes | None = None  # a regular expression for the start of its files
    # Finds the weights that a file keeps beside it, without the graph reader.
    weight_files: Callable[[Path], list[Path]] = lambda _: []
    environment: Mapping[str, str] = {}  # set before the runtime is imported
    uses_all_cores: bool = False  # by default: a thread for each physical core, instead of one
    spins: bool = False  # its idle threads busy-wait by default, and that can be turned off
    uses_xnnpack: bool = False
    profiles_means: bool = False  # its profiler gives no single run's times
    advice: Mapping[str, str] = {}  # operator -> what to do when it falls off the fast path

    @property
    def modules(self) -> tuple[str, ...]:
        """What a timing worker imports."""
        return (f"{__package__}.{self.name}.session",)

    @property
    def install_command(self) -> str:
        if self.extra:
            return (
                f"`pip install {self.package}`, or on an installed board "
                f"`sudo ./install.sh --{self.extra}`"
            )
        return f"`pip install {self.package}`"

    def is_installed(self) -> bool:
        return find_spec(self.import_name) is not None

    def has_fp16(self) -> bool:
        """Whether it can be switched to FP16 arithmetic on this CPU."""
        return not cpu_features().isdisjoint(self.fp16_features)

    def has_profiler(self) -> bool:
        return Path(__file__).with_name(self.name).joinpath("profiler.py").exists()

    def can_run(self, path: Path) -> bool:
        return path.suffix.lower() in self.suffixes + self.reads

    def can_convert(self, path: Path) -> bool:
        is_present = self.converter is not None and find_spec(self.converter) is not None
        return path.suffix.lower() in self.converts and is_present

    def convert(self, source: Path, folder: Path, input_shape: tuple[int, ...]) -> Path:
        """Writes an FP32 file of its own format in `folder`. Its answers have yet to be checked."""
        return cast("Path", self._module("convert").convert(source, folder, input_shape))

    def absence(self) -> str:
        return f"{self.title} is not installed. Run {self.install_command}."

    def load(self, model: "Model", threads: int, spinning: bool) -> "Session":
        from edge.chatter import silenced_stderr

        with silenced_stderr():
            return cast("Session", self._module("session").load(model, threads, spinning))

    def read_graph(self, path: Path, size: "Size | None") -> "Graph":
        """`size` fills a dynamic height and width, so that the shapes inside can be worked out."""
        return cast("Graph", self._module("graph").read_graph(path, size))

    def trace(self, model: "Model", threads: int, image: "Array", runs: int) -> "Trace":
        """Times each operator."""
        if not self.has_profiler():
            raise DeviceError(f"{self.title} has no profiler. `edge run` times the whole model.")
        return cast("Trace", self._module("profiler").trace(model, threads, image, runs))

    def refusal(self, model: "Model", error: Exception) -> InputError:
        fix = f"run `pip install --upgrade {self.package}`, or export it with standard operators"
        if model.origins.get("size", "the graph") != "the graph":
            size = f"{model.input.width}x{model.input.height}"
            fix = f"give --size if it was not made for images of {size}. Otherwise {fix}"
        return InputError(
            f"{self.title} cannot run {model.file}: this version lacks one of its operators, or "
            f"its layers do not fit together ({gist(error)}). {fix[0].upper()}{fix[1:]}."
        )

    def _module(self, part: str) -> Any:
        try:
            return importlib.import_module(f"{__package__}.{self.name}.{part}")
        except ImportError as error:
            broken = f"{self.title} does not load ({gist(error)}). Run {self.install_command}."
            raise DeviceError(broken if self.is_installed() else self.absence()) from None
