"""docs/shipping.md works from top to bottom, as it is typed."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.colours import COLOURS, QUICKLY, colour_model, colour_photos, swatch

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/shipping.md").read_text(), re.DOTALL)


def test_the_walk_from_a_file_to_a_battery(edge, tmp_path):
    colour_model(tmp_path / "model.onnx", 127.5, 127.5)
    colour_photos(tmp_path / "photos", each=4)
    swatch(tmp_path / "photo.jpg", "orange")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    edge.use_double("camera")
    python = shlex.quote(sys.executable)

    def run_python(*words):
        options = {"cwd": tmp_path, "env": edge.env, "text": True}
        return subprocess.check_output([sys.executable, *words], **options)

    printed = {}
    for kind, block in BLOCKS:
        if kind == "python":
            printed["load"] = run_python("-c", block)
        elif kind == "text":
            assert " ".join(block.split()) in " ".join(printed["pick"].split())
        elif block.startswith("python"):
            printed["wake"] = run_python(*shlex.split(block)[1:])
        else:
            _, command, *words = shlex.split(block)
            words = [re.sub("^python ", lambda _: f"{python} ", word) for word in words]
            brief = {"run": QUICKLY, "measure": QUICKLY[:4]}.get(command, ())
            printed[command] = edge(command, *words, *brief, cwd=tmp_path).stdout

    assert "orange" in printed["classify"]
    assert printed["load"].startswith("orange ")
    assert json.loads(printed["wake"])["label"] in (*COLOURS, None)
    assert "wake.py" in printed["measure"]
    lines = printed["pick"].partition("# In your program:")[2]
    assert run_python("-c", f"frame = 'photo.jpg'{lines}print(best.label)") == "orange\n"
