"""OpenVINO, which runs its own .xml files, with a .bin beside each, and most .onnx and .tflite."""

from pathlib import Path

from edge.runtimes.runtime import ARM_FP16, Runtime, bin_beside

_NO_TELEMETRY = "OPENVINO_TELEMETRY_OPTOUT"


def settings(threads: int, fp16: bool) -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # or it would start fewer threads than it is asked for
        "ENABLE_CPU_PINNING": False,  # two pinned copies would share the same cores
        # The default is 16 bits wherever the CPU has them, which ruins some INT8 files on Arm.
        "INFERENCE_PRECISION_HINT": "f16" if fp16 else "f32",
    }


def _program(file: str, threads: int, spinning: bool, fp16: bool = False) -> list[str]:
    return [
        "import os",
        f'os.environ["{_NO_TELEMETRY}"] = "1"',
        "import openvino",
        "settings = {",
        *(
            f"    {key!r}: {value!r},".replace("'", '"')
            for key, value in settings(threads, fp16).items()
        ),
        "}",
        f"path = {file!r}",
        'request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()',
    ]


def _is_model(path: Path) -> bool:
    """Most .xml files are something else, such as a photo's annotations."""
    return bin_beside(path)[0].exists()


RUNTIME = Runtime(
    name="openvino",
    title="OpenVINO",
    short_title="OpenVINO",
    format_name="OpenVINO",
    suffixes=(".xml",),
    package="openvino",
    import_name="openvino",
    extra="openvino",
    program=_program,
    reads=(".onnx", ".tflite"),
    magic=rb"(<\?xml[^>]*>)?\s*<net\s",
    weight_files=bin_beside,
    is_model=_is_model,
    is_read_by_runtime=True,
    fp16_features=(ARM_FP16, "avx512_fp16"),
    environment={_NO_TELEMETRY: "1"},
    prefers_fp16=True,
    uses_all_cores=True,
    profiles_means=True,
)
