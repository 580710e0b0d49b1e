import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.workshop import QUICK
from torch.nn import functional

from edge.photos import labelled_photos
from edge.workshop.batches import Features, augment
from edge.workshop.networks import open_bundle

SCRATCH = ("--untrained", "--size", 32, "--batch", 8, *QUICK)


def dealt_into(folder, classes, photos):
    """The photos, with labels that are noise."""
    for index, path in enumerate(sorted(photos.glob("*/*.png"))):
        (folder / classes[index % len(classes)]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / classes[index % len(classes)] / f"{index}.png")
    return folder


def test_a_student_follows_its_teachers_scores(model, trained, discs, tmp_path):
    noise = dealt_into(tmp_path / "noise", ("blue", "green", "red"), discs)
    flags = ("--data", noise, "--test", discs, "--teacher", trained, "--epochs", 8)
    assert model.json("train", "test_resnet", *SCRATCH, *flags)["holdout"]["top1"] > 0.8


@pytest.mark.parametrize("student", ["test_resnet", "test_vit"])
def test_a_student_learns_features_from_a_teacher_of_other_classes(
    model, trained, discs, tmp_path, student
):
    """Its own labels say nothing of colour, yet colour comes to be most of what it encodes."""
    noise = dealt_into(tmp_path / "noise", ("odd", "even"), discs)
    flags = ("--data", noise, "--teacher", trained, "--augment", "--epochs", 8)
    result = model.json("train", student, *SCRATCH, *flags)
    photos = labelled_photos(discs, None)
    features = Features().of(open_bundle(result["folder"]), photos).numpy()
    truth = np.array(photos.truth)
    within = np.mean([features[truth == colour].var(0).sum() for colour in range(3)])
    assert within / features.var(0).sum() < 0.1


def test_a_head_cannot_follow_a_teacher_of_other_classes(model, trained, discs, tmp_path):
    noise = dealt_into(tmp_path / "noise", ("odd", "even"), discs)
    flags = ("--data", noise, "--teacher", trained)
    assert "Add --fine-tune" in model("train", trained, *flags, code=2).stderr


@given(st.integers(0, 2**32), st.booleans())
def test_the_view_says_where_augmentation_put_each_part_of_the_photo(seed, strong):
    photo = np.zeros((64, 64, 3), np.uint8)
    photo[8:36, 14:30] = 255
    picture, view = augment(photo, np.random.default_rng(seed), strong)
    grid = functional.affine_grid(torch.tensor(view)[None], [1, 1, 64, 64], align_corners=False)
    mask = torch.tensor(photo[None, None, ..., 0]) / 255
    wanted = functional.grid_sample(mask, grid, "bilinear", "reflection", False)[0, 0].numpy()
    is_grey = np.ptp(picture, axis=2) == 0  # an erased patch is coloured
    assert np.all(picture[is_grey & (wanted > 0.99)] > 150)
    assert np.all(picture[is_grey & (wanted < 0.01)] < 60)
