import csv
import os

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from edge.errors import InputError
from edge.frames.label_table import read_label_table
from edge.frames.splits import FOR_TRAINING
from edge.tasks.classify.labelled import load_labelled_set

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
        CLEAN.encode("cp1252"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("img/", ""),
        CLEAN.replace("img/", "C:\\Users\\me\\img\\"),
        "id,breed\na 1,tabby cat\nb,dog\né,dog\n",
        "#,file,animal\n" + "".join(f"1,{n},{c}\n" for n, c in ROWS.items()),
        "filename, dog, tabby cat\nimg/a 1.jpg, 0, 1\nimg/b.PNG, 1, 0\nimg/é.jpg, 1, 0\n",
        ",id,dog,tabby cat\n0,a 1,False,True\n1,b,True,False\n2,é,1.0,0.0\n",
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
        ("file,a,b\nimg/b.PNG,x1,x2\n", "Head the right one `label`"),
        ("file,a,b\nimg/b.PNG,1,1\n", "is both 'a' and 'b'"),
        ("file,split\nimg/b.PNG,test\n", "which column holds the class"),
        ("file,a,b\nimg/b.PNG,0,0\n", "has no label"),
        ("file,label,split\nimg/b.PNG,dog,2\n", "Write train, valid or test"),
        (CLEAN.replace("tabby cat", "tabby, cat"), "put quotes around"),
        ("file,width,label\nimg/b.PNG,640,\n", "has no label"),
        ("file\nimg/a 1.jpg\n", "no row with an image file and a label"),
        pytest.param("a.png,x" + "," * 10**6, "limit of 50,000 characters", id="endless line"),
        ("id,label\n0001,dog\n", "in or below its folder"),
        ("other/b.PNG,dog\n", "relative to the table"),
        (b"PK\3\4\0\0", "CSV UTF-8"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text)


def test_rows_that_are_left_out_are_noted(tmp_path):
    labelled = table(tmp_path, CLEAN + "img/b.PNG,dog\nTotal,3\n")
    assert pairs(labelled) == ROWS
    assert "line 6" in labelled.notes[0] and "repeated" in labelled.notes[1]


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
    path = touch(tmp_path_factory.mktemp("any"), *rows) / "any.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=mark, quoting=quoting)
        writer.writerows(row[::order] for row in [("file", "label"), *rows.items()])
    assert read_label_table(path) == (rows, sorted(set(rows.values())), [])


@given(st.lists(st.sampled_from([*',;"\n\r #', "a.jpg", "b.png", "label", "x"])).map("".join))
def test_any_text_is_a_table_or_an_input_error(tmp_path_factory, text):
    path = touch(tmp_path_factory.mktemp("any"), "a.jpg", "x.png") / "any.csv"
    path.write_text(text)
    try:
        labels = read_label_table(path).labels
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
        (["a.jpg", "truth.csv"], "truth.csv has no row"),
        (["images/a.jpg", "truth.csv"], "truth.csv has no row"),
        (["IMG_1.jpg", "IMG_2.jpg", "DSC_1.jpg", "DSC_2.jpg"], "no class folders"),
        (["cat.1.jpg", "cat.2.jpg", "dog.1.jpg", "holiday.jpg"], "no class folders"),
        (["seg_train/seg_train/a/1.jpg", "seg_test/seg_test/a/1.jpg"], "--data .*/seg_test"),
        (["train/cat/a.jpg", "test/b.jpg"], "--data .*/train"),
        (["train/cat/a.jpg", "val/cat/b.jpg"], "--data .*/val"),
    ],
)
def test_a_folder_that_is_no_labelled_set_says_what_to_give(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        load_labelled_set(touch(tmp_path, *names))


@pytest.mark.parametrize(
    "given", ["roboflow", "kaggle/labels.csv", "kaggle", "kaggle2/train.csv", "named", "seg_test"]
)
def test_each_published_layout_labels_its_photos_with_their_colours(data, given):
    labelled = load_labelled_set(data.parent / "cases" / "tables" / given)
    strongest = [np.asarray(Image.open(path)).mean((0, 1)).argmax() for path in labelled.paths]
    assert labelled.classes in (["blue", "green", "red"], ["0", "1", "2"])
    assert len(strongest) == 9
    assert labelled.truth == [2 - channel for channel in strongest]


@pytest.mark.parametrize("folder", ["", "train/"])
def test_files_may_be_named_for_their_class(tmp_path, folder):
    names = {"cat.0.jpg": "cat", "cat (2).png": "cat", "great_dane_12.jpg": "great_dane"}
    assert pairs(load_labelled_set(touch(tmp_path, *(folder + n for n in names)))) == names


def test_ids_that_a_spreadsheet_took_for_numbers_find_their_images(tmp_path):
    touch(tmp_path, "images/007.jpg", "images/010.jpg")
    (tmp_path / "t.csv").write_text("id,label\n7,cat\n10.0,dog\nTotal,2\n")
    found = pairs(load_labelled_set(tmp_path / "t.csv"))
    assert found == {"images/007.jpg": "cat", "images/010.jpg": "dog"}


def test_numbered_images_are_taken_from_the_folder_that_the_table_is_named_for(tmp_path):
    touch(tmp_path, *(f"{folder}/{n}.png" for folder in ("test", "train") for n in (0, 1, 2)))
    for name in ("trainLabels.csv", "labels.csv"):
        (tmp_path / name).write_text("label,id\n1,0\n2,1\n0,2\n0,3\n")
    found = pairs(load_labelled_set(tmp_path / "trainLabels.csv"))
    assert found == {"train/0.png": "1", "train/1.png": "2", "train/2.png": "0", "3": "0"}
    with pytest.raises(InputError, match=r"could be test/0\.png or train/0\.png"):
        load_labelled_set(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("heading", "values", "scored", "said"),
    [
        ("split", ["train", "val", "test"], "c", "1 test row, of 3"),
        ("split", ["train_aug", "val_seen", "test_a"], "c", "1 test row, of 3"),
        ("Data Set", ["Training", "Valid", "valid"], "bc", "2 validation rows"),
        ("Usage", ["Training", "PublicTest", "PrivateTest"], "bc", "2 test rows"),
        ("subset", ["train", "", "dev"], "c", "1 validation row"),
        ("part", ["TRAIN", "TEST", "VALIDATION"], "b", "1 test row"),
        ("is_valid", ["False", "True", "True"], "bc", "2 validation rows"),
        ("is_train", ["1", "0", "0"], "bc", "2 test rows"),
    ],
)
def test_a_split_column_keeps_scoring_and_training_apart(tmp_path, heading, values, scored, said):
    rows = [f"{name}.jpg,{name},{value}" for name, value in zip("abc", values, strict=True)]
    path = touch(tmp_path, "a.jpg", "b.jpg", "c.jpg") / "t.csv"
    path.write_text("\n".join([f"file,animal,{heading}", *rows]))
    labelled = load_labelled_set(path)
    assert pairs(labelled) == {f"{name}.jpg": name for name in scored}
    assert labelled.folders == ["a", "b", "c"]  # a model's outputs count every split's classes
    assert said in labelled.notes[0]
    assert load_labelled_set(path, splits=FOR_TRAINING).files == ["a.jpg"]


@pytest.mark.parametrize(
    ("text", "scored"),
    [
        ("file,label,split\na.jpg,x,train\nb.jpg,y,val\nc.jpg,,test", {"b.jpg": "y"}),
        ("TRAIN,a.jpg,x\nTEST,b.jpg,y", {"b.jpg": "y"}),
        ("file,label,dataset\na.jpg,x,coco\nb.jpg,y,voc", {"a.jpg": "x", "b.jpg": "y"}),
        ("a.jpg,train\nb.jpg,test", {"a.jpg": "train", "b.jpg": "test"}),
        ("file,car,train\na.jpg,0,1\nb.jpg,1,0", {"a.jpg": "train", "b.jpg": "car"}),
    ],
)
def test_what_is_and_is_not_a_split(tmp_path, text, scored):
    (touch(tmp_path, "a.jpg", "b.jpg", "c.jpg") / "t.csv").write_text(text)
    assert pairs(load_labelled_set(tmp_path / "t.csv")) == scored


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
