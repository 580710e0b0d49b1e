"""Which runtime and arithmetic a file gets. tests/system/test_arm64.py runs FP16 itself."""

import csv
import io
import subprocess
import sys

import numpy
import pytest
from msgspec.structs import replace
from support.converted import conv_ncnn, conv_onnx
from support.networks import channel_tflite
from support.runs import Spec, build_run
from support.tiny import BRIEF

import edge as api
from edge.analyse.baseline import by_variant
from edge.analyse.document import analyse
from edge.analyse.naming import variant_name
from edge.config.suite import Options, parse_options
from edge.config.targets import resolve, starter_dir
from edge.errors import InputError
from edge.models.execution import executions
from edge.records.model import BLANK_MODEL
from edge.report import csv as csv_report
from edge.report import prometheus
from edge.runtimes import RUNTIMES, runtime
from edge.tasks.loading import models_of

ALL = list(RUNTIMES)


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_HOME", str(tmp_path / "state"))


@pytest.fixture
def cpu(monkeypatch):
    return lambda *features: monkeypatch.setattr(
        runtime, "cpu_features", lambda: frozenset(features)
    )


@pytest.mark.parametrize(
    ("file", "precision", "runtimes", "expected"),
    [
        ("m.onnx", "fp32", None, "onnxruntime/fp32"),
        ("m.onnx", "fp32", ALL, "onnxruntime/fp32 openvino/fp32 openvino/fp16"),
        ("m.onnx", "int8", ALL, "onnxruntime/int8 openvino/int8"),
        ("m.onnx", "fp32", ["ncnn"], ""),
        ("m.tflite", "fp16", None, "litert/fp32 litert/fp16"),
        ("m.tflite", "w8dyn", ALL, "litert/int8 openvino/fp32 openvino/fp16"),
        ("m.param", "fp32", ALL, "ncnn/fp32 ncnn/fp16"),
    ],
)
def test_a_pi_5_s_executions_and_a_pi_4_s(cpu, file, precision, runtimes, expected):
    (own, *_) = (name for name, each in RUNTIMES.items() if file.endswith(each.suffixes))
    model = replace(BLANK_MODEL, file=file, runtime=own, precision=precision)

    def found():
        return [f"{it.runtime}/{it.arithmetic}" for it in executions(model, runtimes, fp16=True)]

    cpu("asimd", "asimdhp")
    assert found() == expected.split()
    cpu("asimd")
    assert found() == [each for each in expected.split() if "fp16" not in each]


def test_runtimes_are_named_in_any_case_and_order():
    assert parse_options({"runtime": ("NCNN, ORT", "LiteRT")}).runtime == ALL[:3]
    assert parse_options({"runtime": "All"}).runtime == ALL
    with pytest.raises(InputError, match="--runtime wants one of litert, onnxruntime, ncnn"):
        parse_options({"runtime": "mnn"})


def test_found_files_are_filtered_and_a_named_one_is_refused():
    files = resolve(["starter"], Options(runtime=["ncnn"])).files
    assert [file.path.name for file in files] == ["starter_fp32.param"]
    with pytest.raises(InputError, match="Give --runtime onnxruntime or openvino"):
        resolve(["starter", str(starter_dir() / "starter_fp32.onnx")], Options(runtime=["ncnn"]))


@pytest.mark.skipif(RUNTIMES["litert"].has_fp16(), reason="this CPU would run FP16")
def test_fp16_that_a_runtime_only_pretends_to_is_a_note_and_no_variant(cpu, tmp_path):
    cpu("asimdhp")
    for file in (channel_tflite(tmp_path / "a.tflite"), conv_ncnn(tmp_path / "b.param")):
        notes = []
        models = models_of([str(file)], Options(fp16=True), notes.append)
        assert [model.arithmetic for model in models] == ["fp32"]
        assert ["no FP16 arithmetic" in note for note in notes] == [True]


def test_a_bundle_s_runtime_is_obeyed_and_a_keyword_wins(cpu, tmp_path):
    cpu()
    folder = conv_onnx(tmp_path / "ship/net.onnx").parent
    conv_ncnn(folder / "net.param")
    (folder / "model.yaml").write_text(
        "{runtime: openvino, arithmetic: fp16, preprocessing: {normalize: unit}}"
    )
    model = api.load(folder)
    assert (model.info.runtime, model.info.arithmetic) == ("openvino", "fp32")
    assert sum("asks for FP16" in note for note in model.notes) == 1
    for name in ("onnxruntime", "ncnn"):
        assert api.load(folder, runtime=name).info.runtime == name
    with pytest.raises(InputError, match="one name here"):
        api.load(folder, runtime=["ncnn", "openvino"])


def test_a_bundle_with_files_for_ncnn_answers_without_importing_a_new_runtime():
    script = (
        "import edge, sys; edge.load('starter'); print({'ncnn', 'openvino'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("fp16", [False, True])
@pytest.mark.parametrize(
    ("name", "suffix", "answer"),
    [
        (
            "litert",
            "tflite",
            "interpreter.set_tensor(interpreter.get_input_details()[0]['index'], image)\n"
            "interpreter.invoke()\n"
            "scores = interpreter.get_tensor(interpreter.get_output_details()[0]['index'])",
        ),
        (
            "ncnn",
            "param",
            "extractor = net.create_extractor()\n"
            "extractor.input('in0', ncnn.Mat(image[0]).clone())\n"
            "scores = numpy.array(extractor.extract('out0')[1])",
        ),
        ("openvino", "onnx", "scores = request.infer([image])[0]"),
    ],
)
def test_the_lines_for_a_user_s_program_run(name, suffix, answer, fp16, monkeypatch):
    monkeypatch.setenv("GOMP_SPINCOUNT", "1")  # so that it is put back
    image = numpy.random.default_rng(0).uniform(0, 255, (1, 224, 224, 3)).astype("float32")
    reference = {}
    source = str(starter_dir() / "starter_fp32.onnx")
    exec("\n".join(RUNTIMES["onnxruntime"].program(source, 1, False)), reference)
    (expected,) = reference["session"].run(None, {"pixels": image})
    found = {"image": image, "numpy": numpy}
    lines = RUNTIMES[name].program(str(starter_dir() / f"starter_fp32.{suffix}"), 1, False, fp16)
    exec("\n".join([*lines, answer]), found)
    assert found["scores"].ravel() == pytest.approx(expected[0], abs=0.3 if fp16 else 2e-3)


def test_the_runtimes_suite_has_a_row_for_all_that_runs(edge):
    document = edge.json("run", "runtimes", *BRIEF)
    rows = [row for row in document["results"] if row["arithmetic"] != "fp16"]
    assert {(row["model"], row["runtime"], row["arithmetic"]) for row in rows} == {
        *(("starter", name, "fp32") for name in ALL),
        *(("starter", name, "int8") for name in ALL if name != "ncnn"),
        ("starter (.tflite)", "openvino", "fp32"),
    }
    assert {row["status"] for row in rows} == {"ok"}
    notes = document["raw"]["plan"]["notes"]
    assert sum("OpenVINO cannot take" in note for note in notes) == 1
    has_fp16 = len(rows) < len(document["results"])
    assert sum("no FP16 arithmetic" in note for note in notes) == (0 if has_fp16 else 1)


def test_fp16_is_a_variant_of_its_own_in_every_output_and_old_rows_match_fp32():
    raw = build_run(Spec(weights="a"), Spec(name="other"))
    first = raw.plan.models[0]
    models = [replace(first, arithmetic=arithmetic) for arithmetic in ("fp16", "fp32")]
    document = analyse(replace(raw, plan=replace(raw.plan, models=models)))
    half, full = document.results
    (old_key,) = by_variant(analyse(raw).results[:1])
    assert by_variant(document.results)[old_key] is full
    assert [variant_name(row, [row]) for row in (half, full)] == [
        "net FP32→FP16 on LiteRT",
        "net FP32 on LiteRT",
    ]
    lines = csv.DictReader(io.StringIO(csv_report.render(document)))
    assert [line["arithmetic"] for line in lines] == ["fp16", "fp32"]
    metrics = prometheus.render(document).splitlines()
    labelled = ["arithmetic=" in line for line in metrics if line.startswith("edge_variant_ok")]
    assert labelled == [True, False]
    assert sum(line.startswith('edge_variant_info{arithmetic="fp32"') for line in metrics) == 1
