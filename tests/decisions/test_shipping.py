"""`edge pick --output` writes a bundle that answers as the run did, and harms nothing else."""

import errno
import itertools
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import onnx
import pytest
from msgspec.structs import replace
from support.colours import COLOURS, QUICKLY, colour_labels, colour_model, colour_photos
from support.networks import channel_onnx
from support.runs import Spec, build_run, import_runs

from edge.analyse.document import analyse
from edge.config.bundle import load_bundle
from edge.config.model_files import name_files
from edge.config.suite import Options
from edge.errors import InputError
from edge.store.bundle import write_pick
from edge.tasks.inspect import inspect_model

IMAGENET = {"mean": (103.53, 116.28, 123.675), "std": (57.375, 57.12, 58.395), "bgr": True}
GIVEN = ("--mean", "90,100,110", "--std", "50,60,70", "--bgr", "--resize", "crop")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def run_of(path, *, options=Options(normalize="unit"), **fields):  # noqa: B008
    """A synthetic run of a real file."""
    model = replace(inspect_model(name_files([path])[0], options), **fields)
    return build_run(Spec(runtime="onnxruntime"), models=[model], rounds=1)


def ship(raw, folder):
    document = analyse(raw)
    return write_pick(document, document.results[0], folder, is_paced=False)


@pytest.fixture
def first(tmp_path):
    """A model with its weights in a file of their own."""
    path = colour_model(tmp_path / "source/first.onnx")
    (path.parent / "w").mkdir()
    saving = {"save_as_external_data": True, "location": "w/first.data", "size_threshold": 0}
    onnx.save(onnx.load(path), path, **saving)
    return run_of(path)


@pytest.fixture
def second(tmp_path):
    path = colour_model(tmp_path / "source/second.onnx", 127.5, 127.5)
    return run_of(path, options=Options(normalize="signed"))


@pytest.mark.parametrize("way", ["found", "given", "numbered"])
def test_the_bundle_answers_as_the_run_did_with_no_flags(edge, tmp_path, way):
    photos, source = colour_photos(tmp_path / "photos", each=6, noise=25), tmp_path / "source"
    labels, flags = list(COLOURS), ()
    if way == "given":
        model = colour_model(source / "m.onnx", (90, 100, 110), (50, 60, 70), bgr=True)
        flags = (*GIVEN, "--labels", colour_labels(source / "names"))
    else:
        model = colour_model(source / "m.onnx", **IMAGENET)
    if way == "numbered":  # from 1, and without the last class
        labels = [str(number) for number in range(1, len(COLOURS) + 1)]
        for name, number in zip(COLOURS, labels, strict=True):
            (photos / name).rename(photos / number)
        shutil.rmtree(photos / labels[-1])
    run = edge.json("run", model, "--data", photos, *flags, *QUICKLY)
    edge("pick", "--output", tmp_path / "ship")
    shutil.rmtree(source)
    again = edge.json("run", tmp_path / "ship", "--data", photos, *QUICKLY[:4])

    assert 0.7 < run["results"][0]["accuracy"]["top1"] < 1
    assert again["results"][0]["accuracy"] == run["results"][0]["accuracy"]
    assert again["raw"]["evaluations"] == run["raw"]["evaluations"]
    files = sorted(photos.glob("*/*.png"))
    answers = edge.json("classify", tmp_path / "ship", *files, "--threshold", 0)
    expected = [labels[output] for output in run["raw"]["evaluations"][0]["outputs"]]
    assert [each["predictions"][0]["label"] for each in answers] == expected


def test_a_rate_turns_spinning_off_and_no_winner_writes_nothing(edge, first, tmp_path):
    first.plan.variants[0] = replace(first.plan.variants[0], threads=2, spinning=True)
    import_runs(edge, first)
    folder = tmp_path / "ship"
    assert "nothing was written" in edge("pick", "--fps", 900, "--output", folder, code=4).stderr
    assert not folder.exists()
    for flags, spinning in (((), True), (("--fps", "10/min"), False)):
        assert edge.json("pick", *flags, "--output", folder)["bundle"]["folder"] == str(folder)
        bundle = load_bundle(folder)
        assert (bundle.runtime, bundle.threads, bundle.spinning) == ("onnxruntime", 2, spinning)


def test_a_dynamic_size_and_awkward_labels_survive(tmp_path):
    path = channel_onnx(tmp_path / "source/m.onnx", 6, shape=(1, 3, "h", "w"))
    labels = ["no", "007", "null", "a: b # c", "é, ü", " ~ "]
    ship(
        run_of(path, options=Options(normalize="raw", size=(48, 20)), labels=labels), tmp_path / "s"
    )
    model = inspect_model(name_files([tmp_path / "s/m.onnx"])[0], Options())
    assert (model.labels, model.input.width, model.input.height) == (labels, 48, 20)


def test_a_run_from_the_first_release_records_no_files_and_still_works(first, tmp_path):
    first.plan.models[0] = replace(first.plan.models[0], artifact=[], stated=[])
    ship(first, tmp_path / "ship")
    assert set(visible(tmp_path / "ship")) == {"first.onnx", "w/first.data", "model.yaml"}


def test_a_second_winner_takes_the_firsts_place_and_leaves_the_users_files(first, second, tmp_path):
    folder = tmp_path / "deep/ship"
    ship(first, folder)
    (folder / "main.py").write_text("mine")
    ship(second, folder)
    assert set(visible(folder)) == {"main.py", "model.yaml", "second.onnx"}
    assert not (folder / "w").exists()
    assert load_bundle(folder).preprocessing.normalize == "signed"


def test_new_settings_for_the_same_file_leave_it_in_place(first, tmp_path):
    folder = tmp_path / "ship"
    ship(first, folder)
    (tmp_path / "held").hardlink_to(folder / "first.onnx")
    first.plan.variants[0] = replace(first.plan.variants[0], threads=1)
    ship(first, folder)
    assert load_bundle(folder).threads == 1
    assert (folder / "first.onnx").samefile(tmp_path / "held")


def test_ctrl_c_waits_for_the_last_rename(first, second, tmp_path, monkeypatch):
    folder, rmdir = tmp_path / "ship", Path.rmdir
    ship(first, folder)
    monkeypatch.setattr(Path, "rmdir", lambda at: (signal.raise_signal(signal.SIGINT), rmdir(at)))
    with pytest.raises(KeyboardInterrupt):
        ship(second, folder)
    assert set(contents(folder)) == {".edge-files.json", "model.yaml", "second.onnx"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ship/model.yaml", "model.yaml has been changed since"),
        ("ship/first.onnx", "first.onnx has been changed since"),
        ("ship/second.onnx", "second.onnx was not written by edge"),
        ("ship/mine.tflite", "no other model"),
        ("ship/.edge-files.json", "was not written by edge"),
        ("source/second.onnx", "changed since it was measured"),
    ],
)
def test_a_changed_file_stops_it_and_nothing_is_touched(first, second, tmp_path, name, message):
    ship(first, tmp_path / "ship")
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        ship(second, tmp_path / "ship")
    assert contents(tmp_path) == before


def test_what_cannot_be_shipped_says_why(first, tmp_path):
    source = tmp_path / "source"
    (tmp_path / "link").symlink_to(source)
    imported = run_of(source / "first.onnx", file="/elsewhere/first.onnx")
    imported.plan = replace(imported.plan, origin="import")
    before = contents(tmp_path)
    for raw, folder, message in (
        (first, tmp_path / "link", "the folder that first.onnx came from"),
        (first, source / "first.onnx", "is not a folder"),
        (run_of(source / "first.onnx", options=Options()), tmp_path / "s", "how to scale pixels"),
        (run_of(source / "first.onnx", output_index=1), tmp_path / "s", "output index would"),
        (imported, tmp_path / "s", "measured on bench"),
    ):
        with pytest.raises(InputError, match=message):
            ship(raw, folder)
    assert contents(tmp_path) == before
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("is_new", [True, False])
def test_a_full_disk_leaves_what_was_there(first, second, tmp_path, monkeypatch, is_new):
    folder = tmp_path / "ship"
    if not is_new:
        ship(first, folder)
    before = contents(tmp_path)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=f"No space left on device: '{folder}'"):
        ship(second, folder)
    assert (contents(tmp_path), folder.exists()) == (before, not is_new)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_leaves_no_mixed_bundle_and_the_next_pick_mends_it(
    first, second, tmp_path
):
    folder = tmp_path / "ship"
    wholes = []
    for raw in (first, second):
        ship(raw, folder)
        wholes.append(visible(folder))

    def is_killed_at(step):
        if not (pid := os.fork()):
            steps = itertools.count()
            for name in ("replace", "unlink"):
                real = getattr(Path, name)

                def dying(*args, real=real, **keywords):
                    return os._exit(1) if next(steps) == step else real(*args, **keywords)

                setattr(Path, name, dying)
            with suppress(BaseException):
                ship(second, folder)
            os._exit(0)
        return os.waitpid(pid, 0)[1] != 0

    for step in itertools.count():
        ship(first, folder)
        assert set(contents(folder)) == {*wholes[0], ".edge-files.json"}
        if not is_killed_at(step):
            break
        assert visible(folder) in wholes or not list(folder.glob("*.onnx"))
    assert step > 5
    assert visible(folder) == wholes[1]
