import base64
import io
import itertools
import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image
from support.reports import AWKWARD, Html, rendered
from support.runs import CLASSES, Spec, build_run, import_runs, write_run

from edge.analyse.document import analyse, summarise
from edge.records.detection import BoxAnswers, ShownBox, ShownPhoto
from edge.records.raw import Evaluation
from edge.report import html, markdown
from edge.report.page.gallery import Picture
from edge.report.page.photos import RunPhotos
from edge.store.store import open_store

ORIENTATION, ARTIST = 0x0112, 0x013B


def _started(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _photo(path):
    """Red, and 600 wide by 1,200 high once it is upright."""
    exif = Image.Exif()
    exif.update({ORIENTATION: 6, ARTIST: "a private name"})
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (1200, 600), "red").save(path, exif=exif)
    return path


def _jpegs(source):
    return [base64.b64decode(it) for it in re.findall(r'data:image/jpeg;base64,([^"]*)', source)]


def _detector_run(files, hours=1, models=1):
    raw = build_run(*(Spec(f"net{at}") for at in range(models)), started=_started(hours), rounds=2)
    raw.plan = replace(raw.plan, models=[replace(it, task="detect") for it in raw.plan.models])
    boxes = [ShownBox(AWKWARD, 0.9, (0.25, 0.5, 0.75, 1.2))]
    answers = BoxAnswers(images=9, digest="", photos=[ShownPhoto(str(it), boxes) for it in files])
    raw.evaluations = [Evaluation(model=at, boxes=answers) for at in range(models)]
    return raw


def _with_photos(raw):
    return html.render(analyse(raw), album=RunPhotos(raw.plan))


def _boxes(page):
    found = (it for tag, it in page.elements if tag == "rect" and it.get("class") == "box")
    return [[float(it[side]) for side in ("x", "y", "width", "height")] for it in found]


def test_boxes_stand_on_an_empty_frame_until_photos_are_asked_for(tmp_path):
    document = analyse(_detector_run([_photo(tmp_path / f"{AWKWARD}.jpg")]))
    source = html.render(document)
    page = Html(source)
    assert not page.tags & {"img", "image", "i"}
    assert str(tmp_path) not in source
    assert _boxes(page) == [[80, 120, 160, 120]]  # on 320 by 240
    assert {f"{AWKWARD}.jpg", AWKWARD} <= set(page.texts)
    assert any("--photos" in text for text in page.texts)
    assert f"{AWKWARD}.jpg: {AWKWARD}" in rendered(markdown.render(document)).texts


def test_photos_are_few_small_upright_and_without_exif(tmp_path):
    source = _with_photos(_detector_run([_photo(tmp_path / "a.jpg")] * 50, models=5))
    jpegs = _jpegs(source)
    assert len(jpegs) == 4 * 6
    image = Image.open(io.BytesIO(jpegs[0]))
    assert image.size == (200, 400)
    assert image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=5)
    assert not image.getexif() and b"private" not in jpegs[0]
    assert _boxes(Html(source))[0] == [40, 160, 80, 160]  # on 160 by 320


def test_a_photo_that_has_gone_or_changed_costs_one_line(tmp_path):
    (tmp_path / "text.jpg").write_text("no photo")
    files = [tmp_path / "gone.jpg", tmp_path / "text.jpg", _photo(tmp_path / "a.jpg")]
    source = _with_photos(_detector_run(files))
    assert (len(_jpegs(source)), len(_boxes(Html(source)))) == (1, 3)
    assert [text for text in Html(source).texts if "not shown" in text] == [
        "gone.jpg is not shown: its file has gone.",
        "text.jpg is not shown: not an image in a supported format.",
    ]
    source = _with_photos(_detector_run(files[2:], hours=-1))
    assert not _jpegs(source)
    assert "a.jpg is not shown: its file has changed since the run." in Html(source).texts


def test_a_classifiers_mistakes_are_named_and_shown_on_request(edge, tmp_path, monkeypatch):
    data = tmp_path / "set"
    for label in CLASSES:
        _photo(data / "set" / label / "1.jpg")  # one folder down, as an archive unpacks
    raw = build_run(Spec(accuracy=0.8), images=10, data=str(data), started=_started(1))
    names = ["outerwear/1.jpg", "accessories/1.jpg"]
    raw.evaluations[0] = replace(raw.evaluations[0], wrong_images=names)
    monkeypatch.setenv("EDGE_HOME", str(edge.home))
    with open_store() as store:
        store.insert(raw, summarise(analyse(raw)))

    plain = edge("report", "-f", "html").stdout
    listed = Html(plain).tables["The most confident mistakes of net FP32 on LiteRT"]
    assert [it["Image"] for it in listed] == names
    assert not _jpegs(plain)
    shown = edge("report", "-f", "html", "--photos").stdout
    assert len(_jpegs(shown)) == 2
    assert "accessories, taken for tops at 60.0%" in Html(shown).texts

    data.rename(tmp_path / "moved")
    lines = [text for text in Html(_with_photos(raw)).texts if "not shown" in text]
    assert len(lines) == 2


def test_photos_are_refused_for_another_machines_run_and_other_formats(edge, tmp_path):
    raw = _detector_run([_photo(tmp_path / "a.jpg")])
    import_runs(edge, raw)
    output = tmp_path / "run.html"
    for run in (raw.plan.id, write_run(tmp_path, raw)):
        assert "exported file" in edge("report", run, "--photos", "-o", output, code=2).stderr
    assert "--fleet" in edge("report", "--fleet", "--photos", "-o", output, code=2).stderr
    assert "HTML" in edge("report", "--photos", code=2).stderr
    assert not output.exists()


@given(st.lists(st.tuples(st.text(max_size=40), st.tuples(*[st.floats(-1, 2)] * 4)), max_size=20))
def test_labels_stay_inside_the_frame_and_off_each_other(found):
    picture = Picture("a.jpg", "", None, [ShownBox(label, 0.5, box) for label, box in found])
    tags = [mark.tag for mark in picture.marks if mark.tag]
    assert bool(tags) == bool(found)
    for x, y, width, height in tags:
        assert 0 <= x <= 320.01 - width and 0 <= y <= 240 - height
    for a, b in itertools.combinations(tags, 2):
        across = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
        down = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
        assert min(across, down) <= 0
