"""The package works away from the checkout, and is installed with versions that work."""

import configparser
import importlib.util
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import piwheels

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
    borrowed = [folder for folder in sys.path if folder.endswith("-packages")]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))

    def installed(*arguments):
        return run(venv / "bin/edge", *arguments, env=edge.env, cwd=tmp_path)

    rows = json.loads(installed("run", "--rounds", "1", "--seconds", "0.1", "--json"))["results"]
    assert [row["status"] for row in rows] == ["ok"] * 5
    assert all(Path(row["file"]).is_relative_to(venv) for row in rows)
    assert "<svg" in installed("report", "--format", "html")
    for source, shipped in (("edge", "."), ("profiles",) * 2, ("bench_configs",) * 2):
        tracked = run("git", "ls-files", cwd=repository / source).splitlines()
        assert [name for name in tracked if not (packages / "edge" / shipped / name).exists()] == []


def requirements(text):
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    return {canonicalize_name(each.name): each.specifier for each in map(Requirement, lines)}


def declared(*extras):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    lists = [setup["options"]["install_requires"]]
    return requirements("\n".join(lists + [setup["options.extras_require"][x] for x in extras]))


@pytest.mark.parametrize(
    ("file", "extras"),
    [("constraints.txt", ["dev"]), ("constraints-workshop.txt", ["workshop", "yolo"])],
)
def test_the_constraints_pin_every_requirement_within_its_range(file, extras):
    pins = requirements((ROOT / file).read_text())
    for name, allowed in declared(*extras).items():
        (pin,) = pins[name]
        assert pin.operator == "==" and pin.version in allowed, name


def test_piwheels_flatbuffers_is_out_of_range_and_future_releases_are_not():
    allowed = declared()["flatbuffers"]
    assert piwheels.VERSION not in allowed
    assert "99.12.31" in allowed


def test_the_installers_check_fails_when_no_model_loads(edge, tmp_path):
    check = [sys.executable, "-P", ROOT / "systemd/check_runtimes.py"]
    run(*check, env=edge.env)
    edge.env["PYTHONPATH"] = str(piwheels.add_piwheels_flatbuffers(tmp_path / "packages"))
    done = subprocess.run(check, env=edge.env, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "LiteRT cannot run the starter model" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_installer_edits_settings_as_notepad_saves_them(tmp_path, encoding):
    old, new = tmp_path / "old.yaml", tmp_path / "new.yaml"
    old.write_text("# café, à 20 °C\nlock_wait_s: 900\n", encoding, newline="\r\n")
    runpy.run_path(str(ROOT / "systemd/configure.py"))["main"](old, new, "0.01", "")
    assert new.read_text("utf-8").splitlines() == [
        "# café, à 20 °C",
        "lock_wait_s: 900",
        "sensor: {source: ina219, shunt_ohms: 0.01}",
    ]


def test_make_shares_the_systems_picamera2_and_numpy_only_where_it_has_them(tmp_path):
    def plan():
        make = ["make", "--dry-run", "--always-make", f"PYTHON={sys.executable}", "run"]
        return run(*make, cwd=ROOT, env={"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)})

    if not importlib.util.find_spec("picamera2"):
        assert "--constraint constraints.txt" in plan()
        assert "--system-site-packages" not in plan()
    (tmp_path / "picamera2").mkdir()
    (tmp_path / "picamera2/__init__.py").touch()
    (tmp_path / "numpy.py").write_text("__version__ = '1.24.2'")
    assert "venv --system-site-packages" in plan()
    assert "numpy==1.24.2" in plan()
    assert "constraints.txt" not in plan()
