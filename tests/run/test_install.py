"""The package works away from the checkout, with its profiles, suites and starter model."""

import json
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The tracked files as they are now, in a repository of their own."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *command, cwd=copy)
    return copy


def test_a_wheel_built_from_a_git_url_runs_the_starter(edge, repository, tmp_path):
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{repository.as_uri()}")
    run(sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv")
    (wheel,) = tmp_path.glob("*.whl")
    run(*pip, "--python", venv / "bin/python", "install", "--no-deps", wheel)
    # The dependencies are borrowed. A folder named in a .pth file brings no editable install along.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    def installed(*arguments):
        return run(venv / "bin/edge", *arguments, env=edge.env, cwd=tmp_path)

    rows = json.loads(installed("run", "--rounds", "1", "--seconds", "0.1", "--json"))["results"]
    assert [row["status"] for row in rows] == ["ok"] * 4
    assert all(Path(row["file"]).is_relative_to(venv) for row in rows)
    assert "<svg" in installed("report", "--format", "html")
    for source, shipped in (("edge", "."), ("profiles",) * 2, ("bench_configs",) * 2):
        tracked = run("git", "ls-files", cwd=repository / source).splitlines()
        assert [name for name in tracked if not (packages / "edge" / shipped / name).exists()] == []
