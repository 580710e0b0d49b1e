import cv2
import numpy as np
import pytest

COLOURS = {"blue": (200, 60, 40), "green": (50, 190, 60), "red": (40, 50, 210)}


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    """Class folders of a coloured disc on grey grain."""
    folder, rng = tmp_path_factory.mktemp("discs"), np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (folder / name).mkdir()
        for index in range(20):
            image = rng.integers(100, 156, (32, 32, 3), np.uint8)
            shade = (colour + rng.normal(0, 12, 3)).tolist()
            cv2.circle(image, rng.integers(10, 22, 2).tolist(), 9, shade, cv2.FILLED)
            cv2.imwrite(str(folder / name / f"{index}.png"), image)
    return folder
