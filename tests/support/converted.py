"""Small models in ncnn's and OpenVINO's formats, written without a converter."""

import struct

import numpy as np
from support.networks import CHANNEL_MEANS, node, onnx_file

SIDE = 10  # 100 values to a plane; ncnn pads planes only where they are no multiple of 4
_RANDOM = np.random.default_rng(0)
KERNEL = _RANDOM.normal(0, 0.3, (8, 3, 3, 3)).astype("float32")
DENSE = _RANDOM.normal(0, 1, (4, 8)).astype("float32")
_TAGS = {"float32": 0, "float16": 0x01306B47, "int8": 0x000D4B38}


def tagged(values):
    content = values.tobytes()
    return struct.pack("<I", _TAGS[values.dtype.name]) + content + bytes(-len(content) % 4)


def ncnn_file(path, layers, weights=b""):
    blobs = sum(int(line.split()[3]) for line in layers)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    path.with_suffix(".bin").write_bytes(weights)
    return path


def conv_ncnn(path, side=SIDE, dtype="float32", first=()):
    """A convolution, a ReLU, each channel's mean and a dense layer. `first` maps in0 to x."""
    layers = [
        "Input in0 0 1 in0" + (f" 0={side} 1={side} 2=3" if side else ""),
        *first,
        f"Convolution conv 1 1 {'x' if first else 'in0'} maps 0=8 1=3 6={KERNEL.size} 9=1",
        "Pooling pool 1 1 maps means 0=1 4=1",
        f"InnerProduct dense 1 1 means out0 0=4 2={DENSE.size}",
    ]
    return ncnn_file(path, layers, tagged(KERNEL.astype(dtype)) + tagged(DENSE.astype(dtype)))


def conv_onnx(path, side=SIDE):
    """The same network."""
    nodes = [
        node("Conv", ["image", "kernel"], ["maps"], kernel_shape=[3, 3]),
        node("Relu", ["maps"], ["x"]),
        *CHANNEL_MEANS,
        node("Gemm", ["m", "dense"], ["logits"], transB=1),
    ]
    weights = {"kernel": KERNEL, "dense": DENSE}
    return onnx_file(path, nodes, {"image": [1, 3, side, side]}, {"logits": [1, 4]}, weights)


def conv_logits(image):
    """What that network gives for a 3xHxW array, by numpy alone."""
    windows = np.lib.stride_tricks.sliding_window_view(image.astype("float64"), (3, 3), (1, 2))
    return DENSE @ np.einsum("chwij,ocij->ohw", windows, KERNEL).clip(0).mean((1, 2))


def openvino_file(path, source, fp16=False, **model_info):
    import edge  # noqa: F401 (it turns the telemetry off)

    # isort: split
    import openvino

    network = openvino.Core().read_model(source)
    for key, value in model_info.items():
        network.set_rt_info(value, ["model_info", key])
    path.parent.mkdir(parents=True, exist_ok=True)
    openvino.save_model(network, path, compress_to_fp16=fp16)
    return path
