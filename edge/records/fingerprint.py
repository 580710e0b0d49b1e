"""What stays the same when a network is converted or quantised."""

from msgspec import Struct


class LayerSketch(Struct, frozen=True, array_like=True):
    """A convolution or dense layer."""

    outputs: int  # channels
    fan_in: int  # weights for each of them
    channels: list[tuple[int, int, int]]  # a few, each as `edge.models.fingerprint` sketches it


class Fingerprint(Struct, frozen=True):
    structure: str = ""  # a digest of all the layers' sizes; empty if it has no layers
    layers: list[LayerSketch] = []  # a few, ending with the last
