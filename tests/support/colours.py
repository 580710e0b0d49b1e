"""A tiny real classifier whose right answers are known: it names the nearest of some colours."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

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
    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["flat" if input_scale else "colour"]),
    ]
    if input_scale:
        step = np.abs(constants.pop("weights")).max() / 127
        constants |= {"levels": np.int8(np.rint(weights / step)), "step": np.float32(step)}
        constants |= {"scale": np.float32(input_scale), "zero": np.int8(0)}
        nodes += [
            helper.make_node("QuantizeLinear", ["flat", "scale", "zero"], ["bytes"]),
            helper.make_node("DequantizeLinear", ["bytes", "scale", "zero"], ["colour"]),
            helper.make_node("DequantizeLinear", ["levels", "step", "zero"], ["weights"]),
        ]
    nodes.append(helper.make_node("Gemm", ["colour", "weights", "bias"], ["logits"], transB=1))
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, len(COLOURS)])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path
    )
    return path


def swatch(path, colour, size=(48, 40)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, COLOURS.get(colour, colour)).save(path)
    return path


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
