"""COCO's and Ultralytics' sets, as people have them."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from edge.errors import InputError
from edge.frames import coco_layout
from edge.frames.detection_set import is_detection_set, set_images
from edge.frames.images import UnreadableImageError
from edge.frames.source import first_frame
from edge.frames.splits import FOR_TRAINING
from edge.tasks.detect.sets import load_box_set
from edge.tasks.detect.sets.upright import UprightObjects

NAMES = [f"{number}.jpg" for number in range(10)]
DOG = [("dog", [0.25, 0.1, 0.5, 0.4])]
LINE = "1 0.5 0.3 0.5 0.4\n"


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def photos(folder, names=NAMES):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("RGB", (40, 20)).save(folder / name)


def coco(prefix="", ids=int):
    return {
        "images": [
            {"id": ids(at), "file_name": prefix + name, "width": 40, "height": 20}
            for at, name in enumerate(NAMES)
        ],
        "annotations": [
            {"image_id": at, "category_id": ids(18), "bbox": [10, 2, 20, 8], "segmentation": [[1]]}
            | {"iscrowd": ids(0)}
            for at in range(len(NAMES))
        ],
        "categories": [{"id": 18, "name": "dog"}, {"id": 0, "name": "pets"}],
    }


def yolo(root, images="images/val", labels="labels/val", line=LINE):
    photos(root / images)
    for name in NAMES:
        write(root / labels / name.replace(".jpg", ".txt"), line)


def objects(data, image=0):
    found = UprightObjects(data).of(image)
    return [(data.classes[of], box.round(6).tolist()) for box, of, _ in zip(*found, strict=True)]


@pytest.mark.parametrize(
    ("file", "folder", "prefix", "named"),
    [
        ("boxes.json", ".", "", "."),
        ("boxes.json", "images", "", "."),
        ("labels.json", "data", "", "."),
        ("result.json", "images", "images/", "result.json"),
        ("result.json", "images", "C:\\Users\\me\\photos\\", "."),
        ("annotations/instances_val2017.json", "val2017", "", "."),
        ("annotations/instances_val2017.json", "val2017", "", "val2017"),
        ("annotations/instances_val2017.json", "images/val2017", "", "annotations"),
        ("annotations/instances_default.json", "images/default", "", "."),
        ("valid/_annotations.coco.json", "valid", "", "."),
        ("valid/_annotations.coco.json", "valid", "", "valid"),
        ("pets/valid/_annotations.coco.json", "pets/valid", "", "."),
    ],
)
def test_coco_layouts(tmp_path, file, folder, prefix, named):
    write(tmp_path / file, json.dumps(coco(prefix)))
    photos(tmp_path / folder)
    if "val" in file:  # a training split, whose files have the same names
        other = file.replace("valid", "train").replace("val", "train")
        write(tmp_path / other, json.dumps(coco()))
        photos(tmp_path / folder.replace("valid", "train").replace("val", "train"))
    if "instances" in file:
        write(tmp_path / file.replace("instances", "captions"), json.dumps(coco()))
    data, paths = load_box_set(tmp_path / named), [tmp_path / folder / name for name in NAMES]
    assert ([data.root / each for each in data.files], objects(data)) == (paths, DOG)
    assert set_images(tmp_path / named) == paths
    assert first_frame(str(tmp_path / named)).shape == (20, 40, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ids", [str, float])
def test_coco_ids_and_encodings(tmp_path, encoding, ids):
    photos(tmp_path)
    write(
        tmp_path / "set.json", json.dumps(coco(ids=ids), indent=1).replace("\n", "\r\n"), encoding
    )
    data = load_box_set(tmp_path)
    assert not data.objects.crowds.any()
    assert (data.classes, data.ids, data.notes, objects(data, 9)) == (
        ["pets", "dog"],
        [0, 18],
        [],
        DOG,
    )


@pytest.mark.parametrize(
    ("change", "images", "words"),
    [
        ({"bbox": [1, 2, 3]}, 9, "annotation 4, in 3.jpg"),
        ({"bbox": [1, 2, -3, 4]}, 9, "is no box in the image"),
        ({"bbox": [100, 2, 3, 4]}, 9, "is no box in the image"),
        ({"category_id": 7}, 9, "no category has the id 7"),
        ({"bbox": [1, 2, 0, 4]}, 10, "no area"),
        ({"image_id": "x"}, 10, "no image has the id x"),
    ],
)
def test_a_damaged_annotation_is_named(tmp_path, change, images, words):
    content = coco()
    content["annotations"][3] |= change
    photos(tmp_path)
    data = load_box_set(write(tmp_path / "set.json", json.dumps(content)))
    assert (len(data.files), len(data.owners)) == (images, 9)
    assert words in data.notes[0]


def test_crowds_empty_images_and_missing_files(tmp_path):
    content = coco()
    content["annotations"][0]["iscrowd"] = 1
    del content["annotations"][1]
    photos(tmp_path, NAMES[:3])
    data = load_box_set(write(tmp_path / "set.json", json.dumps(content)))
    assert [data.objects_in(at).crowds.tolist() for at in range(3)] == [[True], [], [False]]
    assert "7 of its 10 images, as not there: 3.jpg" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([{"image_id": 1}], "is not a COCO set"),
        (coco() | {"annotations": []}, "none of its images has a box"),
        (coco() | {"categories": [{"id": 1, "name": "cat"}]}, "10 of its 10 images are damaged"),
        (coco("elsewhere_"), "none of the images"),
        (
            coco() | {"annotations": [{"image_id": 1, "category_id": 18, "bbox": [0.1] * 4}]},
            "fractions",
        ),
    ],
)
def test_a_useless_coco_file_is_refused(tmp_path, content, words):
    photos(tmp_path)
    with pytest.raises(InputError, match=words):
        load_box_set(write(tmp_path / "set.json", json.dumps(content)))


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "set.json").open("wb") as file:
        file.truncate(coco_layout.MAX_MB * 10**6 + 1)
    with pytest.raises(InputError, match="over the limit"):
        load_box_set(tmp_path / "set.json")


def box_of_white(image):
    left, top, right, bottom = image.getbbox()
    return [left, top, right - left, bottom - top]


@pytest.mark.parametrize("tool_obeys_exif", [True, False])
def test_boxes_follow_every_exif_orientation(tmp_path, tool_obeys_exif):
    content, expected = coco() | {"images": [], "annotations": []}, []
    for orientation in range(1, 9):
        stored, exif = Image.new("L", (40, 20)), Image.Exif()
        stored.paste(255, (4, 2, 14, 8))
        exif[0x0112] = orientation
        stored.save(tmp_path / f"{orientation}.png", exif=exif)
        upright = ImageOps.exif_transpose(Image.open(tmp_path / f"{orientation}.png"))
        seen = upright if tool_obeys_exif else stored
        size = {"width": seen.width, "height": seen.height}
        content["images"].append({"id": orientation, "file_name": f"{orientation}.png", **size})
        box = {"image_id": orientation, "category_id": 18, "bbox": box_of_white(seen)}
        content["annotations"].append(box)
        expected.append([("dog", (box_of_white(upright) / np.tile(upright.size, 2)).tolist())])
    data = load_box_set(write(tmp_path / "set.json", json.dumps(content)))
    assert [objects(data, image) for image in range(8)] == expected


def test_a_photo_may_be_shrunk_but_not_reshaped(tmp_path):
    photos(tmp_path)
    Image.new("RGB", (20, 10)).save(tmp_path / NAMES[0])
    Image.new("RGB", (20, 40)).save(tmp_path / NAMES[1])
    data = load_box_set(write(tmp_path / "set.json", json.dumps(coco())))
    assert objects(data) == DOG
    with pytest.raises(UnreadableImageError, match="it is 20x40, but was labelled as 40x20"):
        objects(data, 1)


@pytest.mark.parametrize(
    ("text", "images", "named"),
    [
        ("val:\xa0images/val\nnames: [cat, dog]", "images/val", "data.yaml"),
        ("val: [images/val]\nnames:\n  1: dog\n  0: no", "images/val", "images/val"),
        ("path: /content/gone\nval: images\\val\nnames: [cat, dog]", "images/val", "."),
        ("path: ../datasets/pets\nval: images/val\ntest:\nnames: [cat, dog]", "images/val", "."),
        ("path: sub\nval: images/val\nnames: [cat, dog]", "sub/images/val", "."),
        ("train: ../train/images\nval: ../valid/images\nnames: [cat, dog]", "valid/images", "."),
        (
            "train: ../train/images\nval: ../valid/images\nnames: [cat, dog]",
            "valid/images",
            "valid",
        ),
        ("val: D:\\sets\\pets\\valid\\images\nnames: [cat, dog]", "valid/images", "."),
        ("val: pets-3/valid/images\nnames: [cat, dog]", "valid/images", "."),
        ("val: gone\ntest: test/images\nnames: [cat, dog]", "test/images", "."),
        ("val: val.txt\nnames: [cat, dog]", "images/val", "."),
        ("val: moved.txt\nnames: [cat, dog]", "images/val", "."),
    ],
)
def test_yolo_layouts(tmp_path, text, images, named):
    yolo(tmp_path, images, images.replace("images", "labels"))
    yolo(tmp_path, "train/images", "train/labels", line="0 0.5 0.5 1 1")
    write(tmp_path / "val.txt", "".join(f"./images/val/{name}\r\n" for name in NAMES))
    write(tmp_path / "moved.txt", "".join(f"/content/pets/images/val/{name}\n" for name in NAMES))
    write(tmp_path / "data.yaml", text, "utf-8-sig")
    data = load_box_set(tmp_path / named)
    assert (data.root, data.files, objects(data)) == (tmp_path / images, NAMES, DOG)
    assert set_images(tmp_path / named) == [tmp_path / images / name for name in NAMES]


def test_training_images_are_never_scored_in_place_of_missing_ones(tmp_path):
    yolo(tmp_path, "train/images", "train/labels")
    write(tmp_path / "data.yaml", "train: train/images\nval: valid/images\nnames: [cat, dog]")
    with pytest.raises(InputError, match="no images at `val: valid/images`"):
        load_box_set(tmp_path)
    assert set_images(tmp_path, FOR_TRAINING)[0] == tmp_path / "train/images/0.jpg"


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("\ufeff1\t0.5  0.3 0.5 4e-1 \r\n\r\n", ""),
        ("1.0,0.5,0.3,0.5,0.4", ""),
        ("1, 0.5, 0.3, 0.5, 0.4", ""),
        ("1 0,5 0,3 0,5 0,4", ""),
        ("1;0,5;0,3;0,5;0,4", ""),
        (LINE + LINE, ""),
        ("1 0.25 0.1 0.75 0.2 0.5 0.5", ""),
        ("1 0.5 0.3 0.5 0.4 0.9 0.9 2", "kpt_shape: [1, 3]"),
    ],
)
def test_label_lines(tmp_path, line, more):
    yolo(tmp_path, line=line)
    data = load_box_set(write(tmp_path / "a.yml", f"val: images/val\nnames: [cat, dog]\n{more}"))
    assert (objects(data), data.notes) == (DOG, [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("dog 0.5 0.3 0.5 0.4", "more than numbers"),
        ("1 20 6 20 8", "not fractions"),
        ("1 0.5 nan 0.5 0.4", "not fractions"),
        ("1 0.5 0.3 0.5", "4 numbers"),
        ("2 0.5 0.3 0.5 0.4", "no class 2"),
    ],
)
def test_a_damaged_line_costs_its_image_and_a_missing_file_means_no_objects(tmp_path, line, words):
    yolo(tmp_path)
    write(tmp_path / "labels/val/3.txt", LINE + line)
    (tmp_path / "labels/val/0.txt").unlink()
    data = load_box_set(write(tmp_path / "a.yaml", "val: images/val\nnames: [cat, dog]"))
    assert (data.files, objects(data), len(data.owners)) == (NAMES[:3] + NAMES[4:], [], 8)
    assert "taken to mean no objects: 0.jpg" in data.notes[0]
    assert "3.txt, line 2" in data.notes[1]
    assert words in data.notes[1]


def test_class_folders_are_no_detection_set(tmp_path):
    photos(tmp_path / "cat")
    photos(tmp_path / "dog")
    assert set_images(tmp_path) is None
    with pytest.raises(InputError, match="no boxes to score a detector on"):
        load_box_set(tmp_path)
    write(tmp_path / "boxes.json", json.dumps(coco("dog/")))
    assert not is_detection_set(tmp_path)
    assert objects(load_box_set(tmp_path)) == DOG


def test_two_sets_in_one_folder_need_a_choice(tmp_path):
    for name in ("day.json", "night.json"):
        write(tmp_path / name, json.dumps(coco()))
    with pytest.raises(InputError, match=r"several labelled sets: day\.json, night\.json"):
        load_box_set(tmp_path)


def test_a_sets_folder_of_images_is_refused_with_the_file_above_it(data):
    with pytest.raises(InputError, match=r"Did you mean .*coco/instances\.json\?"):
        load_box_set(data / "detectors/coco/images")
