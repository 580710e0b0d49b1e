"""Pictures of what a network looks at."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from msgspec import Struct
from timm.models import VisionTransformer
from torch import Tensor

from edge.errors import InputError
from edge.frames.listing import list_images
from edge.frames.stream import Frame
from edge.photos import read_pixels
from edge.store.files import write_file
from edge.wording import storable
from edge.workshop.network import Network
from edge.workshop.networks import open_built_or_new

PICTURE_SIZE = 448


class Picture(Struct, frozen=True):
    image: str
    picture: str
    label: str
    confidence: float
    method: str


def explain(name: str, images: Sequence[Path], folder: Path) -> Iterator[Picture]:
    paths = [p for image in images for p in (list_images(image) if image.is_dir() else [image])]
    if not paths:
        raise InputError(f"{images[0]} holds no images. Name JPEG or PNG files.")
    network = open_built_or_new(name)
    is_vit = isinstance(network.core, VisionTransformer)
    method, draw = ("attention rollout", attention_rollout) if is_vit else ("Grad-CAM", grad_cam)
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        frame = read_pixels(path, network.card.view())
        logits, heat = draw(network, torch.tensor(frame[None]).float())
        best = int(logits.argmax())
        picture = _unused(folder, path.stem)
        write_file(picture, _side_by_side(frame, heat))
        label = network.card.labels[best] if network.card.labels else f"class {best}"
        confidence = float(logits.softmax(0)[best])
        yield Picture(storable(str(path)), storable(str(picture)), label, confidence, method)


def grad_cam(network: Network, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and the last feature maps, each weighed by its gradient for the best class."""
    maps: list[Tensor] = []

    def note(_: object, __: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 1:
            maps[:] = [output]

    with contextlib.ExitStack() as hooks:
        for layer in network.core.modules():
            hooks.enter_context(layer.register_forward_hook(note))
        logits = network(pixels)[0]
    # Logits share an arbitrary offset, whose gradient says nothing about the class.
    (gradient,) = torch.autograd.grad(logits.max() - logits.mean(), maps[0])
    heat = (gradient.mean((2, 3), keepdim=True) * maps[0]).sum(1)[0].relu()
    return logits.detach(), heat.detach()


@torch.no_grad()
def attention_rollout(network: Network, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and each patch's share in the class token (Abnar and Zuidema, 2020)."""
    core = network.core
    attentions: list[Tensor] = []
    with contextlib.ExitStack() as hooks:
        for block in core.blocks:
            block.attn.fused_attn = False  # the fused kernel never forms the matrix
            hook = block.attn.attn_drop.register_forward_hook(
                lambda _, __, weights: attentions.append(weights[0].mean(0))
            )
            hooks.enter_context(hook)
        logits = network(pixels)[0]
    flow = identity = torch.eye(len(attentions[0]))
    for attention in attentions:
        flow = (attention + identity) / 2 @ flow  # half goes by the skip connection
    pooled = flow[0] if core.global_pool == "token" else flow.mean(0)
    return logits, pooled[core.num_prefix_tokens :].reshape(core.patch_embed.grid_size)


def _side_by_side(frame: Frame, heat: Tensor) -> bytes:
    size = (PICTURE_SIZE, PICTURE_SIZE)
    photo = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), size)
    levels = cv2.normalize(cv2.resize(heat.numpy(), size), np.empty(0), 0, 255, cv2.NORM_MINMAX)
    colours = cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_TURBO)
    both = np.hstack([photo, cv2.addWeighted(photo, 0.5, colours, 0.5, 0)])
    return bytes(cv2.imencode(".png", both)[1])


def _unused(folder: Path, stem: str) -> Path:
    """Photos from two folders can share a name, and the folder may hold the photos themselves."""
    names = (f"{stem}-{n}.png" if n > 1 else f"{stem}.png" for n in itertools.count(1))
    return next(folder / name for name in names if not (folder / name).exists())
