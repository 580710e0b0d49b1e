"""Each job's page works from top to bottom, as it is typed, on a tiny model.

The training walk needs PyTorch and a download, so test_manual.py only checks that its commands
exist. tests/system runs the playbook and what needs root.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.colours import COLOURS, QUICKLY, colour_model, colour_photos, swatch

ROOT = Path(__file__).parents[2]
# Added to a command, to shorten it.
BRIEFLY = {
    "edge run .*--against": ("--threads", 1, "--min-effect", "90%"),
    "edge run .*--accuracy-only": (),
    "edge run": QUICKLY,
    "edge tune": ("--seconds", 0.05, "--rounds", 2, "--threads", 1, "--runtime", "onnxruntime"),
    "edge layers": ("--threads", 1),
    "edge measure": QUICKLY[:4],
    "edge energy --for": ("--for", "0.5s"),
}


class Reader:
    """Types a page's commands in a project's folder, and keeps what each printed."""

    def __init__(self, edge, folder):
        self.edge, self.folder, self.outputs = edge, folder, {}
        colour_model(folder / "model.onnx", 127.5, 127.5)
        colour_photos(folder / "photos", each=4)
        swatch(folder / "photo.jpg", "orange")
        (folder / "examples").symlink_to(ROOT / "examples")
        edge.use_double("camera")
        edge.shorten(ESTIMATE_WINDOW_S=0.1, BUDGET_S=0.2)

    def follow(self, page):
        for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
            if kind == "sh":
                for line in block.splitlines():
                    self.outputs[line] = self.type(line)
            elif kind == "python":
                self.outputs[block] = self.call(sys.executable, "-c", block)
            elif kind == "text":
                *_, latest = self.outputs.values()
                assert " ".join(block.split()) in " ".join(latest.split())

    def type(self, line):
        program, *words = shlex.split(line)
        if program in ("sudo", "ansible-playbook"):
            return ""
        if program != "edge":
            return self.call(sys.executable if program == "python" else program, *words)
        words = [each for word in words for each in self.expanded(word)]
        brief = next((flags for start, flags in BRIEFLY.items() if re.match(start, line)), ())
        return self.edge(*words, *brief, cwd=self.folder).stdout

    def expanded(self, word):
        if "*" in word:
            return sorted(self.folder.glob(word))
        return [re.sub("^python ", lambda _: f"{shlex.quote(sys.executable)} ", word)]

    def call(self, *words):
        return subprocess.check_output(words, cwd=self.folder, env=self.edge.env, text=True)

    def saw(self, start):
        return next(text for typed, text in self.outputs.items() if typed.startswith(start))

    def copy_model(self, folder):
        (self.folder / folder).mkdir()
        shutil.copy(self.folder / "model.onnx", self.folder / folder)


def choosing(reader, page):
    reader.follow(page)
    assert "Ship model FP32 on ONNX Runtime" in reader.saw("edge run")
    assert "Ship model FP32 on ONNX Runtime" in reader.saw("edge pick")
    assert "<svg" in (reader.folder / "mine.html").read_text()
    assert "orange" in reader.type("edge classify ship photo.jpg")


def shipping(reader, page):
    reader.follow(page)
    assert "orange" in reader.saw("edge classify ship photo.jpg")
    assert reader.saw("import edge").startswith("orange ")
    assert json.loads(reader.saw("python"))["label"] in (*COLOURS, None)
    advised = reader.saw("edge pick").partition("# In your program:")[2]
    program = f"frame = 'photo.jpg'{advised}print(best.label)"
    assert reader.call(sys.executable, "-c", program) == "orange\n"


def battery(reader, page):
    reader.follow(page)
    assert "wake.py" in reader.saw("edge measure")
    assert "Wh" in reader.saw("edge energy --for")


def gate(reader, page):
    reader.copy_model("old")
    reader.copy_model("models")
    reader.type("git init --quiet")
    reader.type("git add models")
    reader.type("git -c user.name=a -c user.email=a@example.org commit --quiet --message models")
    reader.type("git update-ref refs/remotes/origin/main HEAD")
    reader.follow(page)
    assert "passed, at no more cost" in reader.saw("edge run model.onnx --against")
    assert "passed, at no more cost" in reader.saw("edge run models --against")


def fleet(reader, page):
    edge = reader.edge
    # What the playbook leaves: a board's exported run here, and a suite on the board.
    exported = reader.type("edge run model.onnx --name fleet --json")
    edge("history", "--delete", "fleet")
    (reader.folder / "results").mkdir()
    (reader.folder / "results/pi-01.json").write_text(exported)
    (edge.home / "suites").mkdir()
    (edge.home / "suites/nightly.yaml").write_text(f"targets: [{reader.folder / 'model.onnx'}]")
    reader.follow(page)
    assert json.loads(exported)["machine"]["hostname"] in (reader.folder / "fleet.html").read_text()
    assert reader.saw("edge run nightly") == ""
    assert "accepted as the baseline" in reader.saw("edge history --accept")


@pytest.mark.parametrize("job", [choosing, shipping, battery, gate, fleet])
def test_the_walk_runs(job, edge, tmp_path):
    (tmp_path / "project").mkdir()
    job(Reader(edge, tmp_path / "project"), (ROOT / f"docs/{job.__name__}.md").read_text())
