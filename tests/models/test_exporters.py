"""What other people's exporters write, in the model and beside it."""

import json
import zipfile

import numpy as np
import pytest
from support.networks import channel_onnx, channel_tflite, node

from edge.config.suite import Options, parse_options
from edge.errors import InputError
from edge.frames.images import read_ahead
from edge.records.model import Normalization
from edge.tasks.classify.classifier import Classifier
from edge.tasks.loading import main_variant, models_of
from edge.tasks.pipeline import probe

COLOURS = ["red", "green", "blue"]
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
UNIT = Normalization((0, 0, 0), (255, 255, 255))
SIGNED = Normalization((127.5,) * 3, (127.5,) * 3)


@pytest.fixture
def cases(data):
    return data.parent / "cases"


def read(target, **flags):
    return main_variant(models_of([str(target)], parse_options(flags), print), str(target), print)


def label(model, image):
    classifier = Classifier(probe(model), 1)
    (frame,) = read_ahead([image], classifier.decode_size())
    return classifier.classify(frame, 1)[0].label


def packed(path, **files):
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in files.items():
            archive.writestr(f"{name}.txt", text)
    return path


@pytest.mark.parametrize(
    ("case", "target", "image", "flags", "expected"),
    [
        ("winml-bgr-only", "model.onnx", "red.png", {"normalize": "raw"}, "red"),
        ("zipmap", "model.onnx", "red.png", {"normalize": "raw", "bgr": True}, "red"),
        ("zipmap", "model.onnx", "red.png", {"normalize": "raw"}, "red"),
        ("display-names", "model.tflite", "photos/red/0.png", {}, "red"),
        ("exporters-side-files", "optimum", "red.png", {}, "red"),
        ("exporters-side-files", "js", "red.png", {}, "red"),
        ("exporters-side-files", "lobe", "red.png", {"normalize": "unit"}, "red"),
        ("exporters-side-files", "keras", "red.png", {"normalize": "unit"}, "red"),
        ("exporters-side-files", "poets", "red.png", {"normalize": "unit"}, "red"),
        ("oblong-dynamic", "m.onnx", "red.png", {"normalize": "unit", "size": "192x48"}, "class 2"),
        ("numbered-folders", "signs.onnx", "photos/10/0.png", {"normalize": "unit"}, "10"),
    ],
)
def test_the_right_label(cases, case, target, image, flags, expected):
    assert label(read(cases / case / target, **flags), cases / case / image) == expected


@pytest.mark.parametrize(
    ("case", "target", "flags", "count"),
    [
        ("ultralytics-int8-range", "best_full_integer_quant.tflite", {}, 60),
        ("angle-folders", "m.onnx", {"normalize": "unit"}, 12),
    ],
)
def test_every_photo_gets_its_folder_s_name(cases, case, target, flags, count):
    model, photos = read(cases / case / target, **flags), list(cases.glob(f"{case}/photos/*/*"))
    assert sum(label(model, photo) == photo.parent.name for photo in photos) == count


@pytest.mark.parametrize(
    ("file", "words"), [("ort-format/m.ort", "ORT format"), ("flex-op/m.tflite", "Flex operators")]
)
def test_a_refusal_names_the_cause(cases, file, words):
    with pytest.raises(InputError, match=words):
        read(cases / file)


def test_a_range_states_nothing_and_overrules_metadata_that_it_cannot_hold(cases, tmp_path):
    model = read(cases / "bgr-int8/m_int8.tflite")
    assert (model.stated, model.normalization_inferred) == (["labels"], True)
    (tmp_path / "m.tflite").write_bytes((cases / "bgr-int8/m_int8.tflite").read_bytes())
    far_off = {"image_mean": 0.5, "image_std": 0.00001}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(far_off))
    assert read(tmp_path).normalization == model.normalization


@pytest.mark.parametrize("keys", [["zebra", "ant", "moth"], [30, 10, 20]])
def test_scores_in_a_map_keep_the_order_of_the_classes(tmp_path, keys):
    import onnx

    kind = "strings" if isinstance(keys[0], str) else "int64s"
    zip_map = node(
        "ZipMap", ["logits"], ["map"], domain="ai.onnx.ml", **{f"classlabels_{kind}": keys}
    )
    graph = onnx.load(channel_onnx(tmp_path / "m.onnx", after=[zip_map]))
    graph.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    graph.graph.output[0].name = "map"
    graph.graph.output[0].ClearField("type")
    onnx.save(graph, tmp_path / "m.onnx")
    classifier = Classifier(probe(read(tmp_path, normalize="unit")), 1)
    answers = [
        classifier.classify(np.full((16, 16, 3), 255 * colour, np.uint8), 1)[0]
        for colour in np.eye(3)
    ]
    assert [answer.index for answer in answers] == [0, 1, 2]
    assert answers[0].label == ("zebra" if kind == "strings" else "class 0")


@pytest.mark.parametrize(
    ("settings", "normalization", "size", "kept"),
    [
        ({**HALVES, "size": 48}, SIGNED, (48, 48), None),
        ({**HALVES, "size": [32, 48]}, SIGNED, (48, 32), None),
        ({**HALVES, "size": {"height": 32, "width": 48}}, SIGNED, (48, 32), None),
        ({**HALVES, "size": {"shortest_edge": 224}, "crop_pct": 0.9}, SIGNED, (224, 224), 0.9),
        ({**HALVES, "size": {"shortest_edge": 384}, "crop_pct": 0.9}, SIGNED, (384, 384), None),
        ({**HALVES, "size": 64, "crop_size": 48}, SIGNED, (48, 48), 0.75),
        ({**HALVES, "size": 64, "crop_size": 48, "do_center_crop": False}, SIGNED, (64, 64), None),
        ({**IMAGENET, "do_normalize": False, "size": 8}, UNIT, (8, 8), None),
        ({"do_normalize": False, "rescale_factor": 1 / 127.5, "rescale_offset": True, "size": 8},
         SIGNED, (8, 8), None),
        ({**HALVES, "image_processor_type": "MobileViTImageProcessor", "size": 8},
         Normalization(UNIT.mean, UNIT.std, bgr=True), (8, 8), None),
        ({"size": 8}, None, (8, 8), None),
    ],
)  # fmt: skip
def test_a_transformers_image_processor(tmp_path, settings, normalization, size, kept):
    channel_onnx(tmp_path / "onnx" / "model.onnx", shape=["n", "c", "h", "w"])
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    model = read(tmp_path)
    assert (model.normalization, (model.input.width, model.input.height)) == (normalization, size)
    assert (model.resize, model.crop_fraction) == (("crop", kept) if kept else ("stretch", 1))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("config.json", {"pretrained_cfg": {"input_size": [3, 8, 8], "mean": [0], "std": [1]}}),
        ("metadata.yaml", {"task": "classify", "imgsz": [16, 16]}),
    ],
)  # fmt: skip
def test_other_settings_beside_a_model(tmp_path, name, fields):
    (tmp_path / name).write_text(json.dumps(fields))
    model = read(channel_tflite(tmp_path / "m.tflite"))
    assert (model.normalization, set(model.stated)) == (UNIT, {"scaling", "channel order"})


@pytest.mark.parametrize("text", ['{"image_mean": [0.5', '{"image_mean": 0, "image_std": 0}'])
def test_damaged_settings_are_named_and_not_used(tmp_path, text):
    (tmp_path / "preprocessor_config.json").write_text(text)
    model = read(channel_onnx(tmp_path / "m.onnx"))
    assert model.normalization is None
    assert "preprocessor_config.json" in model.notes[0]


def test_labels_that_may_be_another_model_s_are_left(tmp_path):
    cats, dogs = (channel_onnx(tmp_path / f"{name}_v2.onnx") for name in ("cats", "dogs"))
    (tmp_path / "config.json").write_text(
        json.dumps({"id2label": {i: f"LABEL_{i}" for i in range(3)}})
    )
    (tmp_path / "cats_labels.txt").write_text("\n".join(COLOURS))
    assert (read(cats).labels, read(dogs).labels) == (COLOURS, None)
    (tmp_path / "old_labels.txt").write_text("a\nb\nc")
    (tmp_path / "new_labels.txt").write_text("c\nb\na")
    assert read(dogs).labels is None


@pytest.mark.parametrize(
    ("name", "text", "expected", "disagree"),
    [
        ("labels.txt", "background\nn01 Wren, Troglodytes\nn02 robin", None, False),
        ("labels.txt", "background\nrobin\nwren", None, True),
        ("aiy_birds_labelmap.csv", "id,name\n2,background\n0,wren\n1,robin",
         ["wren", "robin", "background"], True),
    ],
)  # fmt: skip
def test_packed_labels_against_a_file_beside_them(tmp_path, name, text, expected, disagree):
    path = packed(channel_tflite(tmp_path / "birds_2.tflite"), labels="Background\nwren\nrobin")
    (tmp_path / name).write_text(text)
    model = read(path)
    assert model.labels == (expected or ["Background", "wren", "robin"])
    assert any(name in note for note in model.notes) == disagree


@pytest.mark.parametrize("where", ["flag", "bundle", "suite"])
@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_an_oblong_size(tmp_path, where, suffix):
    target = tmp_path / f"m.{suffix}"
    channel_onnx(target, shape=[1, 3, "h", "w"]) if suffix == "onnx" else channel_tflite(
        target, None
    )
    if where == "bundle":
        (tmp_path / "model.yaml").write_text("preprocessing: {size: 192x48}")
    if where == "suite":
        (target := tmp_path / "s.yaml").write_text(f"targets: [m.{suffix}]\nsize: 192x48")
    model = probe(read(target, normalize="unit", size="192x48" if where == "flag" else None))
    assert model.input.shape == ((1, 3, 48, 192) if suffix == "onnx" else (1, 48, 192, 3))


@pytest.mark.parametrize("size", ["192x", "0x48", "1x2x3", "4097x8", "wide"])
def test_a_size_that_is_none(tmp_path, size):
    path = channel_onnx(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="192x48"):
        read(path, size=size)
    (tmp_path / "model.yaml").write_text(f"preprocessing: {{size: '{size}'}}")
    with pytest.raises(InputError, match=r"model\.yaml.*192x48"):
        read(path)


def test_among_several_targets_flags_reach_only_those_that_say_nothing(tmp_path):
    silent = channel_onnx(tmp_path / "silent.onnx")
    bundled = channel_onnx(tmp_path / "bundle" / "m.onnx").parent
    (bundled / "model.yaml").write_text("labels: [x, y, z]\npreprocessing: {normalize: unit}")
    (tmp_path / "names").write_text("\n".join(COLOURS))
    flags = Options(normalize="signed", bgr=True, labels=tmp_path / "names")
    asked = (Normalization(SIGNED.mean, SIGNED.std, bgr=True), COLOURS)

    own, other = models_of([str(bundled), str(silent)], flags, print)
    assert (own.normalization, own.labels) == (UNIT, ["x", "y", "z"])
    assert [note.split()[0] for note in own.notes] == ["--labels", "--normalize", "--bgr"]
    assert (other.normalization, other.labels) == asked
    (alone,) = models_of([str(bundled)], flags, print)
    assert (alone.normalization, alone.labels) == asked


@pytest.mark.parametrize(
    ("flags", "metadata", "stated"),
    [
        ({}, {}, []),
        ({"normalize": "unit"}, {}, ["scaling"]),
        ({"bgr": True}, {}, ["channel order"]),
        (
            {},
            {"Image.BitmapPixelFormat": "Rgb8", "names": "[a, b, c]"},
            ["channel order", "labels"],
        ),
    ],
)
def test_what_was_stated(tmp_path, flags, metadata, stated):
    model = read(channel_onnx(tmp_path / "m.onnx", metadata=metadata), **flags)
    assert (model.stated, model.stated_bgr) == (stated, "bgr" in flags)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_side_files_as_notepad_saves_them(tmp_path, encoding):
    config = {"id2label": dict(enumerate(COLOURS))}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(HALVES), encoding)
    (model,) = models_of([str(channel_onnx(tmp_path / "m.onnx"))], Options(), print)
    assert (model.normalization, model.labels) == (SIGNED, COLOURS)
