import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.workshop import QUICK
from torch.nn import functional

from edge.photos import labelled_photos
from edge.workshop.batches import Features, Pictures, augment
from edge.workshop.distil import Lessons, as_viewed
from edge.workshop.networks import open_bundle
from edge.workshop.recipe import Recipe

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


@pytest.mark.parametrize("student", ["test_resnet", "test_vit", "yolo12n-lc"])
def test_a_student_learns_features_from_a_teacher_of_other_classes(
    model, trained, discs, tmp_path, student
):
    """Its own labels say nothing of colour, yet colour comes to be most of what it encodes."""
    noise = dealt_into(tmp_path / "noise", ("odd", "even"), discs)
    flags = ("--data", noise, "--teacher", trained, "--augment", "--epochs", 12)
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


@given(st.integers(0, 2**32), st.booleans(), st.integers(1, 2))
def test_the_view_says_where_augmentation_put_each_part_of_the_photo(seed, strong, detail):
    photo = np.zeros((64, 64, 3), np.uint8)
    photo[8:36, 14:30] = 255
    picture, view = augment(
        photo.repeat(detail, 0).repeat(detail, 1), 64, np.random.default_rng(seed), strong
    )
    grid = functional.affine_grid(torch.tensor(view)[None], [1, 1, 64, 64], align_corners=False)
    mask = torch.tensor(photo[None, None, ..., 0]) / 255
    wanted = functional.grid_sample(mask, grid, "bilinear", "reflection", False)[0, 0].numpy()
    is_grey = np.ptp(picture, axis=2) == 0  # an erased patch is coloured
    assert np.all(picture[is_grey & (wanted > 0.99)] > 150)
    assert np.all(picture[is_grey & (wanted < 0.01)] < 60)


@pytest.mark.parametrize("side", [2, 4, 8])
def test_a_teachers_maps_move_as_a_picture_would(side):
    torch.manual_seed(side)
    maps, views = torch.randn(3, 8, 8, 5), torch.eye(2, 3) + torch.randn(3, 2, 3) / 4
    grid = functional.affine_grid(views, [3, 5, 8, 8], align_corners=False)
    moved = functional.grid_sample(maps.movedim(3, 1), grid, "bilinear", "reflection", False)
    wanted = functional.adaptive_avg_pool2d(moved, side).movedim(1, 3)
    torch.testing.assert_close(as_viewed(maps, views, side), wanted)


def test_cutmix_mixes_targets_as_it_mixes_pixels(trained, discs):
    photos, card = labelled_photos(discs, None), open_bundle(str(trained)).card
    plain, cut = (
        Pictures(photos, card, Recipe(augment=True, cutmix=cutmix)).batches([[0, 50, 100]] * 8)
        for cutmix in (False, True)
    )
    pairs = [
        (one, other) for one, other in zip(plain, cut, strict=True) if other.pasted is not None
    ]
    assert pairs
    for whole, mixed in pairs:
        assert not torch.equal(whole.pixels, mixed.pixels)
        assert torch.equal(mixed.mixed(whole.pixels), mixed.pixels)
        colours = torch.eye(3)
        share = (whole.pixels != mixed.pixels).any(3).any(0).float().mean()
        wanted = (1 - share) * colours + share * colours[[2, 0, 1]]
        torch.testing.assert_close(mixed.mixed(colours), wanted)


def test_a_teacher_looks_at_a_photo_once_for_all_its_students(trained, discs):
    photos, lessons, seen = labelled_photos(discs, None), Lessons(str(trained)), []
    lessons.teacher.core.conv1.register_forward_hook(lambda *call: seen.extend(call[2]))
    first = lessons.on(photos.only(range(80)))
    second = lessons.on(photos.only(range(40, 120)))
    assert len(seen) == 120
    assert torch.equal(first.logits[40:], second.logits[:40])
