import contextlib
import csv
import io
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.networks import channel_onnx

from edge.errors import InputError
from edge.models.label_choice import fit_labels
from edge.parsing.labels import parse_labels, read_labels

WORDS = st.text("bcdfgé猫-_'", min_size=2, max_size=6).map(lambda word: f"w{word}z")
NAMES = st.lists(
    st.builds(str.join, st.sampled_from([" ", ", "]), st.lists(WORDS, min_size=1, max_size=3)),
    min_size=2,
    max_size=12,
    unique=True,
)


def sheet(rows, delimiter=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


def lines(pattern):
    return lambda names: "\n".join(pattern.format(i, name) for i, name in enumerate(names))


WRITERS = {
    "plain": "\n".join,
    "windows, with empty rows": lambda names: "\r\n" + " \r\n\r\n".join(names) + "\r\n",
    "teachable machine": lines("{} {}"),
    "coral": lines("  {}  {}"),
    "comma": lines("{},{}"),
    "titled": lambda names: "My classes\n\n" + lines("{} {}")(names),
    "floats": lambda names: lines("{}.0,{}")(names).replace(" ", "\xa0"),
    "colon": lines("{}:{}"),
    "index last": lines("{1}\t{0}"),
    "out of order": lambda names: "\n".join(reversed(lines("{} {}")(names).split("\n"))),
    "from one": lambda names: "\n".join(f"{i}. {name}" for i, name in enumerate(names, 1)),
    "one column": lambda names: sheet([name] for name in ["Label", *names]),
    "sheet": lambda names: sheet([("My classes", ""), (), ("ID", "Name"), *enumerate(names)], ";"),
    "quoted": lambda names: sheet([("index", "label"), *enumerate(names)], quoting=csv.QUOTE_ALL),
    "pandas": lambda names: sheet([("", "label"), *enumerate(names)]),
    "wide": lambda names: sheet(
        [("index", "mid", "display_name"), *((i, "/m/0", name) for i, name in enumerate(names))]
    ),
    "json list": json.dumps,
    "json object": lambda names: json.dumps(dict(enumerate(names)), indent=2, sort_keys=True),
    "class_indices": lambda names: json.dumps({name: i for i, name in enumerate(names)}),
    "transformers": lambda names: json.dumps({"layers": 12, "id2label": dict(enumerate(names))}),
    "python": lambda names: repr(dict(enumerate(names))),
    "ultralytics": lambda names: "# data\n" + yaml.dump({"nc": 2, "names": dict(enumerate(names))}),
    "yaml list": lambda names: "# classes\n" + yaml.dump(names, allow_unicode=True),
}


@pytest.mark.parametrize("writer", WRITERS)
@given(names=NAMES)
def test_every_way_of_writing_gives_the_same_names(writer, names):
    assert fit_labels(parse_labels(WRITERS[writer](names), "f"), len(names)) == names


@given(st.text() | st.text("01 \n,;:\"'[]{}-#&*names", max_size=40))
def test_any_text_gives_names_or_a_message(text):
    with contextlib.suppress(InputError):
        assert all(name.encode() for name in parse_labels(text, "f")[1:])


@pytest.mark.parametrize(
    "names",
    [
        ["0", "1", "2"],
        ["10 euro", "20 euro", "50 euro"],
        ["1 star", "2 stars", "3 stars"],
        ["class 0", "class 1"],
        ["Boeing 747", "Airbus 320"],
        ["n01440764 tench, Tinca tinca", "n01443537 goldfish"],
        ['=1+1 <i>"[bold]é', "no", "null", "#1"],
    ],
)
def test_names_that_look_like_syntax_stay_names(names):
    assert parse_labels("\n".join(names), "f") == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("names", [["café"], ["Größe", "niño", "cat"], ["5€", "×2"], ["™"]])
def test_notepad_and_excel_encodings_give_the_same_names(tmp_path, names, encoding):
    (tmp_path / "labels.txt").write_bytes("\r\n".join(names).encode(encoding))
    assert read_labels(tmp_path / "labels.txt") == names


@pytest.mark.parametrize("write", [json.dumps, repr])
@pytest.mark.parametrize("numbers", [range(12), range(1, 13), [0, 90, 180, 270]])
def test_classes_named_by_digits_keep_their_indices_whichever_way_the_map_runs(write, numbers):
    names = sorted(map(str, numbers))
    assert parse_labels(write({name: i for i, name in enumerate(names)}), "f") == names
    assert parse_labels(write(dict(enumerate(names))), "f") == names


@pytest.mark.parametrize("text", ["index,label\n0,\n1,", "id,mid,name\n0,/m/1,\n1,/m/2,"])
def test_headings_with_no_names_below_are_refused(text):
    with pytest.raises(InputError, match="empty column"):
        parse_labels(text, "f")


def test_other_forms():
    assert parse_labels('id,name\n0,"tabby\ncat"\n1,dog', "f") == ["tabby cat", "dog"]
    assert parse_labels("cat, dog, bird\n", "f") == ["cat", "dog", "bird"]
    assert parse_labels("names: [no, 007, on]", "f") == ["no", "007", "on"]
    assert parse_labels('{"1": ["n2", "b"], "0": ["n1", "a"]}', "f") == ["n1 a", "n2 b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a\nb\nc\nd\ne\n", "has 5 labels, but"),
        (b"a\nb\nc\nd\n", "has 4 labels, but"),
        (b"a\nb\n", "add a line `background`"),
        (b"1 a\n2 b\n", "add a line `background`"),
        (b"0 a\n1 b\n3 c\n", "skips index 2"),
        (b"0 a\n1 b\n1 c\n", "has index 1 twice"),
        (b"\n\n", "holds no labels"),
        (b'{"0": "a", ', "not valid"),
        (b"PK\3\4\0\0", "Save the labels as UTF-8"),
        (b"a" * 4_000_001, "limit of 4 MB"),
        (b"a\n" * 200_001, "limit of 200,000 lines"),
        (b"[" * 100_000 + b"]", "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_named_file_that_does_not_fit_is_refused(edge, tmp_path, content, words):
    (tmp_path / "names").write_bytes(content)
    model = channel_onnx(tmp_path / "m.onnx")
    result = edge("model", "inspect", model, "--labels", tmp_path / "names", code=2)
    assert words in result.stderr
    assert "names" in result.stderr


def test_a_file_beside_the_model_is_used_only_if_it_fits(edge, tmp_path):
    model = channel_onnx(tmp_path / "m.onnx")
    (tmp_path / "m.txt").write_text("a\nb\n")
    (tmp_path / "labels.json").write_text("{broken")
    (tmp_path / "notes.txt").write_text("one\ntwo\nthree\n")
    assert edge.json("model", "inspect", model)[0]["labels"] is None
    (tmp_path / "Classes.TXT").write_text("r\ng\nb\n", "utf-8-sig")
    assert edge.json("model", "inspect", model)[0]["labels"] == ["r", "g", "b"]


def test_a_background_is_added_only_where_its_place_is_known():
    assert fit_labels(["a", "b"], 3) is None
    assert fit_labels(["a", "b"], 3, own=["background", "x", "y"]) == ["background", "a", "b"]
    assert fit_labels(["a", "b"], 3, own=["x", "y", "background"]) == ["a", "b", "background"]
    assert fit_labels(["__background__", "a", "b"], 2) == ["a", "b"]
    assert fit_labels(["a", "b", "Background"], 2) == ["a", "b"]
