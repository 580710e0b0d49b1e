import os
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support.colours import COLOURS, QUICKLY, colour_model, colour_photos, swatch

from edge.errors import InputError
from edge.frames.images import read_image
from edge.frames.listing import list_images
from edge.frames.source import open_stream, take_frames


def test_every_reference_image_decodes_as_pillow_sees_it(data):
    paths = list_images(data / "images")
    assert len(paths) == 19
    for path in paths:
        image = ImageOps.exif_transpose(Image.open(path))
        if image.mode.startswith("I"):  # Pillow clips 16-bit grey instead of scaling it
            image = Image.fromarray(np.uint8(np.asarray(image) >> 8))
        rgba = np.asarray(image.convert("RGBA"), float)
        opacity = rgba[..., 3:] / 255
        expected, frame = rgba[..., :3] * opacity + 255 * (1 - opacity), read_image(path)
        assert (frame.shape, frame.dtype) == (expected.shape, np.uint8), path
        assert np.abs(frame - expected).mean() < 1, path


@pytest.mark.parametrize(("side", "factor"), [(601, 1), (600, 2), (224, 4), (32, 8)])
def test_a_large_jpeg_is_decoded_smaller_but_upright_and_in_rgb(data, side, factor):
    upright = Image.open(data / "images/exif/Landscape_1.jpg").reduce(factor)
    frame = read_image(data / "images/exif/Landscape_6.jpg", (side, side))
    assert frame.shape == (1200 // factor, 1800 // factor, 3)
    assert np.abs(frame - np.asarray(upright, int)).mean() < 5


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.95])
def test_a_cut_image_is_unreadable(tmp_path, suffix, kept):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8)).save(path)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(InputError, match=f"cannot read .*cut.{suffix}"):
        read_image(path, (32, 32))


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [*((s, "RGBA") for s in ("png", "webp", "tiff", "gif", "avif")), ("png", "LA"), ("png", "P")],
)
def test_what_is_clear_is_white(tmp_path, suffix, mode):
    drawing = np.zeros((32, 32, 4), np.uint8)
    drawing[:16, :, 3] = 255
    path = tmp_path / f"drawing.{suffix}"
    Image.fromarray(drawing).convert(mode).save(path)
    frame = read_image(path)
    assert frame[:12].max() < 5 and frame[20:].min() > 250
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(InputError, match="cannot read"):
        read_image(path)


def test_a_clear_image_is_blended_turned_upright_and_scaled_from_16_bits(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGBA", (4, 2), (255, 0, 0, 102)).save(tmp_path / "a.png", exif=exif)
    assert read_image(tmp_path / "a.png").tolist() == [[[255, 153, 153]] * 2] * 4
    Image.fromarray(np.uint16([[0, 0x8000]])).save(tmp_path / "b.png", transparency=0)
    assert read_image(tmp_path / "b.png").tolist() == [[[255] * 3, [128] * 3]]


@pytest.mark.parametrize(("name", "channels"), [("a.png", 1), ("a.tif", 3), ("a.pgm", 1)])
def test_few_bits_in_a_16_bit_file_are_named_as_nearly_black(tmp_path, name, channels):
    def read(value, dtype):
        cv2.imwrite(str(tmp_path / name), np.full((8, 8, channels), value, dtype))
        return read_image(tmp_path / name).max()

    for bits in (10, 12, 14):
        with pytest.raises(InputError, match=f"nearly black, as it uses only {bits} of"):
            read(2**bits - 200, np.uint16)
    assert [read(0x8080, np.uint16), read(0, np.uint16), read(9, np.uint8)] == [128, 0, 9]


def test_heic_is_decoded_and_a_cut_one_is_unreadable(tmp_path):
    photo = Path(__file__).with_name("red-over-blue.heic")
    frame = read_image(photo)
    assert (frame.shape, frame[8, 8].argmax(), frame[-8, 8].argmax()) == ((64, 96, 3), 0, 2)
    (tmp_path / "cut.heic").write_bytes(photo.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot read"):
        read_image(tmp_path / "cut.heic")


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    content = bytearray(swatch(tmp_path / "big.png", "red").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "big.png").write_bytes(content)
    with pytest.raises(InputError, match="120 megapixels"):
        read_image(tmp_path / "big.png")


def test_a_huge_file_or_a_pipe_is_refused_unread(tmp_path):
    os.truncate(swatch(tmp_path / "huge.png", "red"), 10**10)
    os.mkfifo(tmp_path / "pipe.png")
    for name, reason in (("huge.png", "200 MB"), ("pipe.png", "not a regular file")):
        with pytest.raises(InputError, match=reason):
            read_image(tmp_path / name)


def test_listing_skips_strays_follows_links_and_survives_loops(tmp_path):
    root = tmp_path / "set"
    wanted = ["A.JPG", "b/c/é 1.png", "linked/x.png", os.fsdecode(b"\xff.png")]
    for name in [*wanted[:2], wanted[3], "._A.JPG", ".thumbs/t.png", "__MACOSX/b/m.png"]:
        swatch(root / name, "red")
    (root / "Thumbs.db").touch()
    (root / "linked").symlink_to(swatch(tmp_path / "elsewhere" / "x.png", "red").parent)
    for link, target in (("b/loop", root), ("up", tmp_path), ("alias", "b"), ("self", "self")):
        (root / link).symlink_to(target)
    assert sorted(list_images(root)) == sorted(root / name for name in wanted)
    assert all(read_image(root / name).shape == (40, 48, 3) for name in wanted)


def test_the_pool_has_a_fixed_size_and_comes_from_all_over_the_set(tmp_path):
    colour_photos(tmp_path, each=5, noise=0, names=["blue", "red"])
    pool = take_frames(str(tmp_path), (64, 48), 4)
    assert pool.shape == (4, 48, 64, 3)
    assert [tuple(frame[0, 0]) for frame in pool] == [COLOURS["blue"]] * 2 + [COLOURS["red"]] * 2


def test_files_loop_for_ever_past_an_unreadable_one(tmp_path):
    swatch(tmp_path / "a.png", "red")
    (tmp_path / "b.png").write_text("no image")
    swatch(tmp_path / "c.png", "blue")
    with open_stream(str(tmp_path), (64, 48), 5, None) as stream:
        seen = [tuple(stream.read()[0][0, 0]) for _ in range(6)]
    assert seen == [COLOURS["red"], COLOURS["blue"]] * 3


def test_video_loops_for_ever_in_rgb_whatever_its_name(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (64, 48))
    for bgr in ((0, 0, 255), (255, 0, 0)):
        writer.write(np.full((48, 64, 3), bgr, np.uint8))
    writer.release()
    path = (tmp_path / "v.avi").rename(tmp_path / os.fsdecode(b"a:%03d \xff.avi"))
    with open_stream(str(path), (64, 48), 5, None) as stream:
        assert [stream.read()[0][9, 9].argmax() for _ in range(5)] == [0, 2, 0, 2, 0]


def test_a_real_video_is_a_source_at_both_paces(edge, data, tmp_path):
    video = data / "images" / "bottles.mp4"
    model = colour_model(tmp_path / "m.onnx")
    document = edge.json("run", model, "--source", video, "--fps", "20", *QUICKLY)
    assert document["frames"] == str(video)
    assert [row["images"] > 0 for row in document["results"]] == [True, True]


@pytest.mark.parametrize(
    ("name", "message"),
    [("empty", "holds no images"), ("v.mp4", "not an image or a video"), ("x.jpg", "cannot read")],
)
def test_a_source_with_no_frames_gets_exit_2(edge, tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    for junk in ("v.mp4", "x.jpg"):
        (tmp_path / junk).write_text("junk")
    model = colour_model(tmp_path / "m.onnx")
    assert message in edge("run", model, "--source", tmp_path / name, code=2).stderr
