import csv
import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.frames.label_table import read_label_table
from edge.frames.labelled import load_labelled_set

ROWS = {"img/a 1.jpg": "tabby cat", "img/b.PNG": "dog", "img/é.jpg": "dog"}
CLEAN = "file,label\n" + "".join(f"{name},{label}\n" for name, label in ROWS.items())


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def pairs(labelled):
    return {f: labelled.classes[t] for f, t in zip(labelled.files, labelled.truth, strict=True)}


def table(tmp_path, text):
    (touch(tmp_path, *ROWS) / "t.csv").write_bytes(
        text if isinstance(text, bytes) else text.encode()
    )
    return load_labelled_set(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.partition("\n")[2],
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", ",,\n,,,\n"),
        "My photos, March\n\n" + CLEAN + "# img/old.jpg,dog\nfile,label\n",
        "Class,Image\n" + "".join(f'"{label}","./{name}"\n' for name, label in ROWS.items()),
        ",path,width,Class Name\n" + "".join(f"1,{n},640,{c}\n" for n, c in ROWS.items()),
    ],
)
def test_a_table_as_people_save_it_equals_the_clean_one(tmp_path, text):
    labelled = table(tmp_path, text)
    assert (pairs(labelled), labelled.notes) == (ROWS, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "img/c.jpg,\n", "line 5: img/c.jpg has no label"),
        (CLEAN + "img/b.PNG,cat\n", "is both 'dog' and 'cat'"),
        (CLEAN.replace(",tabby", ',"tabby'), "not closed"),
        (CLEAN.replace("b.PNG,", 'b.PNG,"'), "not closed"),
        ("file,a,b\nimg/b.PNG,1,0\n", "Head the right one `label`"),
        (CLEAN.replace("tabby cat", "tabby, cat"), "put quotes around"),
        ("file,width,label\nimg/b.PNG,640,\n", "has no label"),
        ("file\nimg/a 1.jpg\n", "no row with an image file and a label"),
        pytest.param("a.png,x" + "," * 10**6, "limit of 50,000 characters", id="endless line"),
        ("id,label\n0001,dog\n", "with the file's extension"),
        ("b.PNG,dog\n", "relative to the table"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16-le"), "CSV UTF-8"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)


def test_rows_that_are_left_out_are_noted(tmp_path):
    labelled = table(tmp_path, CLEAN + "img/b.PNG,dog\nTotal,3\n")
    assert pairs(labelled) == ROWS
    assert "repeated" in labelled.notes[0] and "line 6" in labelled.notes[1]


def test_an_oversized_table_is_refused(tmp_path):
    os.truncate(touch(tmp_path, "t.csv") / "t.csv", 10**10)
    with pytest.raises(InputError, match="limit of 100 MB"):
        load_labelled_set(tmp_path / "t.csv")


WORDS = st.text("ab,;|\"' é=1", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    st.dictionaries(WORDS.map(lambda word: word + ".jpg"), WORDS, min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([1, -1]),
)
@example({"a,b.jpg": "c"}, ";", csv.QUOTE_MINIMAL, -1)
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, mark, quoting, order):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=mark, quoting=quoting)
        writer.writerows(row[::order] for row in [("file", "label"), *rows.items()])
    assert read_label_table(path) == (rows, [])


@given(st.lists(st.sampled_from([*',;"\n\r #', "a.jpg", "b.png", "label", "x"])).map("".join))
def test_any_text_is_a_table_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        labels, _ = read_label_table(path)
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert labels and all(labels.values())


def test_class_folders_may_nest_and_loose_images_are_noted(tmp_path):
    touch(tmp_path, "cat/a.jpg", "dog/2024/b.jpg", "dog/notes.txt", ".trash/c.jpg", "cover.png")
    labelled = load_labelled_set(tmp_path)
    assert pairs(labelled) == {"cat/a.jpg": "cat", "dog/2024/b.jpg": "dog"}
    assert "cover.png" in labelled.notes[0]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/notes.txt"], "holds no images"),
        (["a.jpg", "truth.csv"], "no class folders.*truth.csv"),
        (["train/cat/a.jpg", "val/cat/b.jpg"], "--data .*/val"),
    ],
)
def test_a_folder_that_is_no_labelled_set_says_what_to_give(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        load_labelled_set(touch(tmp_path, *names))


def merged(tmp_path, text):
    touch(tmp_path / "d", "T-Shirt/a.jpg", "dress/b.jpg", "no/c.jpg", "hat/d.jpg")
    (tmp_path / "map.yaml").write_text(text)
    return load_labelled_set(tmp_path / "d", tmp_path / "map.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "tops: [T-Shirt, dress]\nno: [no]",
        "tops:\n  - t_shirt\n  - DRESS\n  - blouse\nno:",
        "tops: t shirt, dress\nno: no\nshoes: [boots]",
    ],
)
def test_a_class_map_merges_and_notes_what_it_drops(tmp_path, text):
    labelled = merged(tmp_path, text)
    assert pairs(labelled) == {"T-Shirt/a.jpg": "tops", "dress/b.jpg": "tops", "no/c.jpg": "no"}
    assert "does not list hat" in labelled.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tops: [dres]\nhat:", "Did you mean 'dress'"),
        ("a: [dress]\nb: [Dress]", "under both"),
        ("a: [dress]\na: [hat]", "there twice"),
        ("a: [b]", "none of the data's classes"),
        ("- dress", "lines like"),
        ("", "needs a name"),
    ],
)
def test_a_wrong_class_map_names_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        merged(tmp_path, text)
