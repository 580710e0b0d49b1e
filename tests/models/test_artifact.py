"""A model's files are recorded with their hashes, and copied only as they were measured."""

import hashlib
from pathlib import Path

import onnx
import pytest
from msgspec.structs import replace

from edge.config.suite import Options
from edge.config.targets import resolve, starter_dir
from edge.errors import InputError
from edge.models.artifact import copy_model
from edge.tasks.inspect import inspect_model
from edge.tasks.pipeline import probe


def inspected(path):
    return inspect_model(resolve([str(path)], Options()).files[0], Options())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def home(tmp_path):
    """The starter, with its weights, labels and preprocessing in files of their own."""
    home = tmp_path / "home"
    home.mkdir()
    starter = starter_dir() / "starter_fp32.onnx"
    graph = onnx.load(starter)
    del graph.metadata_props[:]
    onnx.save(graph, home / "m.onnx", save_as_external_data=True, location="m.data")
    (home / "labels.txt").write_text("\n".join(inspected(starter).labels))
    (home / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    (home / "config.json").write_text("{}")
    return home


def test_every_file_that_was_used_is_recorded_with_its_hash(home):
    model = inspected(home / "m.onnx")
    assert [(file.role, file.path) for file in model.artifact] == [
        ("model", "m.onnx"),
        ("weights", "m.data"),
        ("preprocessing", "preprocessor_config.json"),
        ("labels", "labels.txt"),
    ]
    held = contents(home)
    for file in model.artifact:
        assert file.sha256 == hashlib.sha256(held[file.path]).hexdigest()
    assert model.sha256 == hashlib.sha256(held["m.onnx"] + held["m.data"]).hexdigest()


def test_a_bundle_records_its_description():
    model = inspected(starter_dir() / "starter_int8.tflite")
    assert [file.path for file in model.artifact] == ["starter_int8.tflite", "model.yaml"]
    assert model.artifact[0].sha256 == hashlib.sha256(Path(model.file).read_bytes()).hexdigest()


@pytest.mark.parametrize("is_released", [False, True])
def test_a_copy_runs_without_the_original(home, tmp_path, is_released):
    model = inspected(home / "m.onnx")
    copy = copy_model(replace(model, artifact=[]) if is_released else model, tmp_path / "kept")
    home.rename(tmp_path / "gone")
    assert set(contents(tmp_path / "kept")) == {"m.onnx", "m.data"}
    assert probe(copy).labels == model.labels


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "m.data is no longer"),
        (lambda path: path.write_text("x"), "m.data has changed"),
    ],
)
def test_a_file_that_changed_or_is_gone_is_named_and_replaces_nothing(
    home, tmp_path, spoil, message
):
    model, kept = inspected(home / "m.onnx"), tmp_path / "kept"
    copy_model(model, kept)
    before = contents(kept)
    spoil(home / "m.data")
    with pytest.raises(InputError, match=message):
        copy_model(model, kept)
    assert contents(kept) == before
