import json
import os
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

# One thread is the quickest for networks this small, and by far on a busy machine.
os.environ["OMP_NUM_THREADS"] = "1"

COLOURS = {"blue": (200, 60, 40), "green": (50, 190, 60), "red": (40, 50, 210)}


def draw_discs(folder, count, seed):
    """Class folders of a coloured disc on grey grain, always in the top left quarter."""
    rng = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            image = rng.integers(100, 156, (64, 64, 3), np.uint8)
            shade = (colour + rng.normal(0, 12, 3)).tolist()
            cv2.circle(image, rng.integers(13, 20, 2).tolist(), 12, shade, cv2.FILLED)
            cv2.imwrite(str(folder / name / f"{index}.png"), image)
    return folder


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    return draw_discs(tmp_path_factory.mktemp("discs"), 40, seed=0)


@pytest.fixture(scope="session")
def other_discs(tmp_path_factory):
    return draw_discs(tmp_path_factory.mktemp("other_discs"), 15, seed=1)


@pytest.fixture
def model(edge, monkeypatch, capfd):
    """`edge model ...` inside this process, since importing the converters takes ten seconds."""
    from edge.cli.main import main

    monkeypatch.setenv("EDGE_HOME", str(edge.home))

    def run(*args, code=0):
        monkeypatch.setattr(sys, "argv", ["edge", "model", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        stdout, stderr = capfd.readouterr()
        assert (stop.value.code or 0) == code, stdout + stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    run.json = lambda *args, code=0: json.loads(run(*args, "--json", code=code).stdout)
    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory, discs):
    """A small ResNet that has learnt the discs, in all four variants."""
    from edge.cli.workshop import train_command

    folder = tmp_path_factory.mktemp("trained") / "discs"
    flags = "test_resnet --untrained --size 64 --epochs 10 --batch 8 --learning-rate 0.003"
    with pytest.raises(SystemExit) as stop:
        train_command.main([*flags.split(), "--data", str(discs), "--output", str(folder)], "train")
    assert stop.value.code == 0
    return folder
