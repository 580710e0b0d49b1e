"""A tiny real classifier whose right answers are known: it names the nearest of some colours."""

import numpy as np
from support.networks import CHANNEL_MEANS, node, onnx_file, plain_image

COLOURS = {
    "black": (20, 20, 20),
    "blue": (40, 60, 200),
    "green": (50, 170, 60),
    "grey": (120, 120, 120),
    "orange": (230, 140, 30),
    "red": (200, 40, 40),
    "white": (230, 230, 230),
}
QUICKLY = ("--rounds", "1", "--seconds", "0.05", "--threads", "1")
SIDE = 32


def colour_model(path, mean=0.0, std=255.0, bgr=False, input_scale=None):
    """With `input_scale` it is INT8."""
    centres = (np.array(list(COLOURS.values()))[:, :: -1 if bgr else 1] - mean) / std
    sharpness = 20 * (np.mean(std) / 255) ** 2
    weights, bias = 2 * sharpness * centres, -sharpness * (centres**2).sum(1)
    constants = {"bias": np.float32(bias), "weights": np.float32(weights)}
    nodes = list(CHANNEL_MEANS)
    if input_scale:
        step = np.abs(constants.pop("weights")).max() / 127
        constants |= {"levels": np.int8(np.rint(weights / step)), "step": np.float32(step)}
        constants |= {"scale": np.float32(input_scale), "zero": np.int8(0)}
        nodes += [
            node("QuantizeLinear", ["m", "scale", "zero"], ["bytes"]),
            node("DequantizeLinear", ["bytes", "scale", "zero"], ["colour"]),
            node("DequantizeLinear", ["levels", "step", "zero"], ["weights"]),
        ]
    colour = "colour" if input_scale else "m"
    nodes.append(node("Gemm", [colour, "weights", "bias"], ["logits"], transB=1))
    shapes = {"x": [1, 3, SIDE, SIDE]}, {"logits": [1, len(COLOURS)]}
    return onnx_file(path, nodes, *shapes, constants)


def swatch(path, colour, size=(48, 40)):
    return plain_image(path, COLOURS.get(colour, colour), size)


def colour_photos(folder, each=2, noise=5, names=tuple(COLOURS)):
    """A folder per colour. Enough noise makes some photos nearer to another colour."""
    random = np.random.default_rng(0)
    for name in names:
        for index in range(each):
            colour = np.clip(random.normal(COLOURS[name], noise), 0, 255).astype(int)
            swatch(folder / name / f"{index}.png", tuple(colour.tolist()))
    return folder


def colour_labels(path, names=tuple(COLOURS)):
    path.write_text("\n".join(names))
    return path
