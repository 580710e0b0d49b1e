"""Folders in which not every file can be measured, and noticing what changes in them."""

import shutil

import pytest
from support.networks import channel_onnx, channel_tflite

from edge.bench.prepare import read_models
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.errors import InputError

QUICK = ("--threads", 1, "--rounds", 1, "--seconds", 0.2, "--source", "pattern")


class Silent:
    def begin(self, **_):
        pass


def read(*targets, notes=None, **flags):
    request = resolve(list(map(str, targets)), Options(**flags))
    return read_models(request.files, request.options, Silent(), [] if notes is None else notes)


def bundle(folder, text):
    channel_tflite(folder.mkdir() or folder / "m.tflite")
    (folder / "model.yaml").write_text(text)
    return folder


def test_a_bad_file_in_a_folder_costs_its_own_row(edge, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    whole = channel_tflite(folder / "whole.tflite").read_bytes()
    (folder / "half.tflite").write_bytes(whole[: len(whole) // 2])
    (folder / "empty.onnx").touch()
    (folder / "link.onnx").symlink_to("nowhere")
    bundle(folder / "torn", "labels: [a, b")
    rows = edge.json("run", folder, *QUICK, code=1)["results"]
    failed = " ".join(row["problems"][0] for row in rows if row["status"] == "failed")
    assert [row["status"] == "failed" for row in rows] == [True, True, True, False, True]
    for name in ("empty.onnx", "half.tflite", "link.onnx", "torn/model.yaml"):
        assert name in failed


def test_what_was_named_still_stops_the_run(tmp_path):
    (tmp_path / "empty.tflite").touch()
    with pytest.raises(InputError, match="is empty"):
        read(tmp_path / "empty.tflite", tmp_path)
    with pytest.raises(InputError, match=r"model\.yaml"):
        read(bundle(tmp_path / "torn", "labels: [a, b"))
    with pytest.raises(InputError, match="has 2 labels"):
        read(bundle(tmp_path / "short", "labels: [a, b]"))
    (tmp_path / "two").write_text("a\nb")
    with pytest.raises(InputError, match="has 2 labels"):
        read(tmp_path, labels=tmp_path / "two")


def test_what_cannot_run_is_named_and_passed_over(data, tmp_path):
    others = ["edgetpu.tflite"]
    for name in others:
        shutil.copy(data / "not-classifiers" / name, tmp_path)
    with pytest.raises(InputError, match="Edge TPU"):
        read(tmp_path)
    channel_tflite(tmp_path / "impulse.lite")
    notes = []
    assert [(m.name, m.failure) for m in read(tmp_path, notes=notes)] == [("impulse", None)]
    assert all(name in note for name, note in zip(others, notes, strict=True))


@pytest.mark.parametrize(
    ("name", "matters"),
    [
        ("onnx/labels.txt", True),
        ("onnx/retrained_labels.txt", True),
        ("onnx/any name", True),
        ("config.json", True),
        ("preprocessor_config.json", True),
        ("onnx/last-night.json", False),
    ],
)
def test_the_fingerprint_follows_the_files_beside_a_model(tmp_path, name, matters):
    saving = {"save_as_external_data": True, "size_threshold": 0, "location": "any name"}
    request = resolve([str(channel_onnx(tmp_path / "onnx/m.onnx", **saving))], Options())
    seen = {request.fingerprint()}
    for text in ("a", "ab"):
        (tmp_path / name).write_text(text)
        seen.add(request.fingerprint())
    assert len(seen) == (3 if matters else 1)
