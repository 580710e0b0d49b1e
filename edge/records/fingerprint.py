"""What stays the same when a network is converted or quantised."""

from msgspec import Struct


class LayerSketch(Struct, frozen=True, array_like=True):
    """A convolution or dense layer."""

    outputs: int  # channels
    fan_in: int  # weights for each of them
    balances: list[int]  # of some channels: the weights' sum over their norm, in hundredths


class Fingerprint(Struct, frozen=True):
    structure: str = ""  # a digest of all the layers' sizes; empty if it has no layers
    layers: list[LayerSketch] = []  # a few, ending with the last
