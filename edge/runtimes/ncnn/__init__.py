"""ncnn, which runs a .param file with the weights in the .bin beside it."""

from pathlib import Path

from edge.runtimes.runtime import ARM_FP16, Runtime, bin_beside

FP16_OPTIONS = ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic")
# A tenth of libgomp's default: its threads stay awake between layers, and sleep between frames.
# With no spinning at all, waking them for each layer made two threads slower than one.
SPIN_VARIABLE, SPIN_COUNT = "GOMP_SPINCOUNT", 30_000
_ULTRALYTICS_FOLDER = "_ncnn_model"


def _program(file: str, threads: int, spinning: bool, fp16: bool = False) -> list[str]:
    return [
        "import os",
        f'os.environ["{SPIN_VARIABLE}"] = "{SPIN_COUNT}"',
        "import ncnn",
        "net = ncnn.Net()",
        f"net.opt.num_threads = {threads}",
        *(f"net.opt.{option} = {fp16}" for option in FP16_OPTIONS),
        f"path = {file!r}",
        'if net.load_param(path) or net.load_model(os.path.splitext(path)[0] + ".bin"):',
        '    raise RuntimeError(f"ncnn cannot load {path}")',
    ]


def _is_model(path: Path) -> bool:
    """pnnx leaves a pair in a format of its own beside the one for ncnn."""
    return bin_beside(path)[0].exists() and not path.stem.endswith(".pnnx")


def _model_name(path: Path) -> str:
    """Ultralytics calls every file model.ncnn.param, and names the folder after the network."""
    stem, folder = path.stem.removesuffix(".ncnn"), path.parent.name
    is_anonymous = stem == "model" and folder.endswith(_ULTRALYTICS_FOLDER)
    return (folder.removesuffix(_ULTRALYTICS_FOLDER) if is_anonymous else stem) or path.stem


RUNTIME = Runtime(
    name="ncnn",
    title="ncnn",
    short_title="ncnn",
    format_name="ncnn",
    suffixes=(".param",),
    package="ncnn",
    import_name="ncnn",
    program=_program,
    magic=rb"7767517\s",
    weight_files=bin_beside,
    is_model=_is_model,
    model_name=_model_name,
    is_read_by_runtime=True,
    fp16_features=(ARM_FP16,),
    converts=(".onnx",),
    converter="pnnx",
    prefers_fp16=True,
    uses_all_cores=True,
)
