import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.colours import COLOURS, QUICKLY, colour_labels, colour_model, colour_photos, swatch
from support.networks import channel_onnx

import edge as api
from edge.board.cpu import usable_cores
from edge.config.targets import starter_dir
from edge.frames.images import read_image
from edge.models import cache
from edge.tasks import loading

pytestmark = pytest.mark.usefixtures("here")
ROOT = Path(__file__).parents[2]


def plain(colour, height=40, width=48):
    return np.full((height, width, len(colour)), colour, np.uint8)


RED = plain(COLOURS["red"])


def state(bundle, line):
    with (bundle / "model.yaml").open("a") as file:
        print(line, file=file)


def test_every_kind_of_frame_gets_its_colour(bundle, tmp_path):
    model = api.load(bundle)
    frames = {
        "red": [
            RED,
            np.asfortranarray(RED),
            RED[::-2, ::3],
            np.broadcast_to(RED[:1, :1], (32, 32, 3)),
            plain((*COLOURS["red"], 255)),
            RED[:1, :1],
            Image.fromarray(RED),
            Image.fromarray(RED).quantize(),
            Image.fromarray(RED).convert("CMYK"),
            swatch(tmp_path / "red.png", "red"),
            str(swatch(tmp_path / "red.jpg", "red")),
        ],
        "blue": [plain(COLOURS["blue"][::-1])[..., ::-1]],
        "grey": [
            plain([120]),
            plain([120])[..., 0],
            Image.new("L", (9, 9), 120),
            Image.fromarray(np.full((9, 9), 120 * 257, np.uint16)),
        ],
        "white": [plain((0, 0, 0, 20)), Image.new("RGBA", (9, 9))],
    }

    for colour, each in frames.items():
        assert [model(frame)[0].label for frame in each] == [colour] * len(each)
    assert model(RED[..., ::-1], bgr=True) == model(RED)
    assert model(plain((*COLOURS["red"][::-1], 255)), bgr=True) == model(RED)
    assert [len(model(RED, top=top)) for top in (None, 3, 99)] == [1, 3, len(COLOURS)]


def test_a_pil_image_is_turned_upright_and_left_unchanged(tmp_path):
    upright = np.random.default_rng(0).integers(0, 256, (8, 6, 3), np.uint8).repeat(30, 0)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    model = api.load(starter_dir() / "starter_fp32.tflite")

    with Image.open(tmp_path / "turned.png") as image:
        assert model(image) == model(upright) == model(tmp_path / "turned.png")
        assert model(np.asarray(image)) != model(upright)
        assert image.size == (240, 6)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (RED / 255, "float64"),
        (RED.astype(np.uint16), "uint16"),
        (RED.transpose(2, 0, 1), "shape"),
        (RED[None], "shape"),
        (RED[:0], "shape"),
        (plain((9, 9, 9, 0)), "padding"),
        (None, "NoneType"),
        (b"\xff\xd8", "bytes"),
        (Image.new("F", (9, 9)), "mode F"),
        (Image.new("RGB", (0, 9)), "no pixels"),
        ("absent.jpg", "absent.jpg: no such file"),
    ],
)
def test_a_frame_that_would_need_a_guess_is_refused(bundle, frame, words):
    with pytest.raises(api.InputError, match=words):
        api.load(bundle)(frame)


def test_errors_name_keywords_and_leave_commands_as_they_are(tmp_path):
    file = colour_model(tmp_path / "silent.onnx")

    for keywords, message in [
        ({}, "Give `normalize` raw.*`edge run MODEL --data FOLDER`"),
        ({"normalize": "units"}, "^`normalize` wants one of"),
        ({"mean": 3}, "mean and std go together"),
        ({"threads": 0}, "^`threads` wants"),
    ]:
        with pytest.raises(api.InputError, match=message):
            api.load(file, **keywords)
    with pytest.raises(TypeError, match="Did you mean 'normalize'"):
        api.load(file, normalise="unit")
    assert api.load(file, mean=(0, 0, 0), std=255, size=(32, 32))(RED)[0].index == 5


def test_threads_that_share_a_model_get_their_own_answers(bundle):
    model, names = api.load(bundle), list(COLOURS) * 60

    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda name: model(plain(COLOURS[name], 200, 200))[0].label, names)

    assert list(answers) == names


def test_answers_equal_the_reports_and_its_mistakes_and_thresholds(edge, bundle, tmp_path):
    photos = colour_photos(tmp_path / "photos", each=6, noise=50, names=list(COLOURS)[:-1])
    model = api.load(bundle)
    answers = {f"{p.parent.name}/{p.name}": model(p)[0] for p in sorted(photos.glob("*/*"))}
    wrong = {name: best for name, best in answers.items() if not name.startswith(best.label)}

    accuracy = edge.json("run", bundle, "--data", photos, *QUICKLY)["results"][0]["accuracy"]

    assert len(wrong) > 3 and "white" in {best.label for best in wrong.values()}
    assert accuracy["mistakes"] == [
        {
            "image": name,
            "label": name.split("/")[0],
            "predicted": best.label,
            "confidence": pytest.approx(best.confidence, abs=2e-6),
        }
        for name, best in sorted(wrong.items(), key=lambda item: -item[1].confidence)
    ]
    for each in accuracy["thresholds"]:
        kept = {name for name, best in answers.items() if best.confidence >= each["confidence"]}
        assert (each["answered"], each["correct"]) == (len(kept), len(kept - set(wrong)))
        assert each["coverage"] == len(kept) / 36
        assert each["accuracy"] == (len(kept - set(wrong)) / len(kept) if kept else None)
    told = [each for each in accuracy["thresholds"] if each["answered"] > 18][-1]
    line = f"answers {told['coverage']:.1%} of images, {told['accuracy']:.1%} right."
    assert line in " ".join(edge("report", "--format", "md").stdout.split())
    for suffix in ("md", "html"):
        edge("report", "--output", tmp_path / f"page.{suffix}")
        page = (tmp_path / f"page.{suffix}").read_text()
        assert accuracy["mistakes"][0]["image"] in page and "Threshold" in page
    listed = edge.json("classify", bundle, photos, "--threshold", 0)
    assert [each["predictions"][0]["label"] for each in listed] == [
        best.label for best in answers.values()
    ]


def test_a_bundles_settings_are_honoured_and_a_keyword_wins(edge, bundle):
    shutil.copy(starter_dir() / "starter_fp32.tflite", bundle)
    state(bundle, "runtime: onnxruntime\nthreads: 1\nspinning: true")

    model = api.load(bundle)
    overridden = api.load(bundle, threads=256, spinning=False)
    (row,) = edge.json("run", bundle, "--source", "pattern", *QUICKLY[:4])["results"]

    assert (model.info.runtime, model.threads, model.spinning) == ("onnxruntime", 1, True)
    assert (row["runtime"], row["threads"], row["spinning"]) == ("onnxruntime", 1, True)
    assert (overridden.threads, overridden.spinning) == (usable_cores(), False)
    assert "not 256" in overridden.notes[-1]


def test_an_unknown_runtime_is_refused(bundle):
    state(bundle, "runtime: tensorrt")

    with pytest.raises(api.InputError, match=r"model\.yaml: runtime wants one of"):
        api.load(bundle)


def rewrite_keeping_times(path, content):
    before = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_what_was_read_is_reused_until_any_file_changes(edge, tmp_path, monkeypatch):
    file = colour_model(tmp_path / "colours.onnx")
    labels = colour_labels(tmp_path / "labels.txt")
    readings, inspected = [], loading._inspected
    monkeypatch.setattr(loading, "_inspected", lambda *a: readings.append(a) or inspected(*a))

    def label(**keywords):
        """With how often the files were read for two loads."""
        readings.clear()
        first, second = (api.load(file, **{"normalize": "unit"} | keywords) for _ in range(2))
        assert first.info == second.info
        return second(RED)[0].label, len(readings)

    assert label() == ("red", 2)  # too fresh for its times to be trusted
    monkeypatch.setattr(cache, "SETTLED_S", 0)
    assert label() == ("red", 1)
    assert label(bgr=True) == ("blue", 1)
    assert label() == ("red", 0)
    rewrite_keeping_times(labels, labels.read_bytes().replace(b"red", b"rot"))
    assert label() == ("rot", 1)
    colour_labels(tmp_path / "colours.txt", "abcdefg")
    assert label() == ("f", 1)
    (tmp_path / "model.yaml").write_text("labels: [1, 2, 3, 4, 5, 6, 7]")
    assert label() == ("6", 1)
    for entry in edge.home.glob("cache/*"):
        entry.write_bytes(entry.read_bytes()[:99])
    assert label() == ("6", 1)
    rewrite_keeping_times(file, bytes(file.stat().st_size))
    with pytest.raises(api.InputError):
        label()


def test_importing_loads_nothing_heavy(program):
    loaded = program("print(json.dumps(list(sys.modules)))")

    assert not {"numpy", "cv2", "click", "msgspec", "yaml", "PIL"} & set(loaded)


def test_the_host_keeps_its_settings_and_a_fork_keeps_the_model(program, tmp_path):
    damaged = swatch(tmp_path / "damaged.png", "red")
    damaged.write_bytes(damaged.read_bytes()[:-30])
    source = """
        import cv2, logging, signal, numpy as np
        def settings():
            handlers = [signal.getsignal(number) for number in (1, 2, 15, 17)]
            return dict(os.environ), cv2.getNumThreads(), logging.root.handlers[:], handlers
        cv2.setNumThreads(3)
        before, frame = settings(), np.zeros((480, 640, 3), np.uint8)
        models = [edge.load(file, threads=2) for file in sys.argv[2:]]
        answers = [model(frame) for model in models]
        try:
            models[0](sys.argv[1])
        except edge.InputError:
            pass
        if not (pid := os.fork()):
            signal.alarm(30)
            sys.exit(answers != [model(frame) for model in models])
        print(json.dumps([settings() == before, os.waitpid(pid, 0)[1]]))
    """

    files = [*starter_dir().glob("*int8*"), starter_dir() / "starter_fp32.param"]
    assert program(source, damaged, *files) == [True, 0]


def test_the_example_labels_each_wake_and_closes_the_camera(edge, bundle, tmp_path):
    example, log = ROOT / "examples/wake.py", tmp_path / "camera.log"
    scene = swatch(tmp_path / "scene.png", "orange")
    edge.use_double("camera", FAKE_CAMERA_SCENE=scene, FAKE_CAMERA_LOG=log)

    output = subprocess.check_output(
        [sys.executable, example, bundle, "--every", "0", "--wakes", "2"], env=edge.env, timeout=60
    )

    lines = list(map(json.loads, output.splitlines()))
    assert [(line["label"], line["basis"]) for line in lines] == [("orange", "estimated")] * 2
    assert all(line["energy_j"] > line["net_energy_j"] > 0 for line in lines)
    assert log.read_text().count('"close"') == 2
    assert len(example.read_text().splitlines()) < 60


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"icc_profile": bytes(200_000)}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpegs_size_is_its_own_and_not_its_thumbnails(tmp_path, mode, options):
    thumbnail = swatch(tmp_path / "small.jpg", "red", (8, 8)).read_bytes()
    Image.new(mode, (900, 500)).save(tmp_path / "a.jpg", comment=thumbnail, **options)

    assert read_image(tmp_path / "a.jpg", (100, 100)).shape == (125, 225, 3)


def test_other_threads_keep_their_stderr_during_a_load(program):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor() as pool:
            loads, seen = [pool.submit(edge.load, file) for file in sys.argv[1:] * 3], set()
            while not all(load.done() for load in loads):
                seen.add(os.readlink("/proc/self/fd/2"))
        print(len([load.result() for load in loads]), file=sys.stderr)
        print(len(seen))
    """

    assert program(source, *starter_dir().glob("*int8*"), stderr="6\n") == 1


def test_a_remembered_classifier_loads_no_parser_and_no_detector(tmp_path):
    script = (
        "import sys, edge, edge.models.cache as cache; cache.SETTLED_S = 0; "
        "edge.load(sys.argv[1])(sys.argv[2]); print(*sys.modules)"
    )
    file, photo = starter_dir() / "starter_int8.tflite", swatch(tmp_path / "red.jpg", "red")
    command = [sys.executable, "-c", script, file, photo]
    environment = os.environ | {"EDGE_HOME": str(tmp_path)}
    first, second = (
        set(subprocess.check_output(command, env=environment, text=True).split()) for _ in range(2)
    )

    assert "edge.runtimes.graph" in first
    assert not second & {"edge.runtimes.graph", "edge.tasks.detect.detector", "bs4", "hashlib"}


@pytest.mark.parametrize("in_bundle", [False, True])
def test_caffe_feeds_blue_first_less_its_means(tmp_path, in_bundle):
    file = channel_onnx(tmp_path / "m.onnx")  # each class's score is its channel's mean
    if in_bundle:
        (tmp_path / "model.yaml").write_text("preprocessing: {normalize: caffe}")
    model = api.load(file, normalize=None if in_bundle else "caffe")

    # Less the means, this is 1.06 in blue, 3.22 in green and 2.32 in red.
    answers = model(np.full((16, 16, 3), (126, 120, 105), np.uint8), top=3)

    assert [answer.index for answer in answers] == [1, 2, 0]
